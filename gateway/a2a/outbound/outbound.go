// Package outbound calls outside A2A agents for the core.
//
// The core lists the open calls, and each gets a goroutine until it leaves that list. So a
// restart of either process is no special case: a call that has a task is caught up by
// GetTask, and one that was sent and has none is reported as unknown.
package outbound

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/semaphore"

	"parley/clients/sdk"
	"parley/gateway/egress"
	"parley/spec"
)

const (
	// PushPath starts the URL at which agents tell of a task's progress.
	PushPath = "/a2a/push/"

	failurePause    = time.Second
	filesInTransfer = 4
)

// Dialler makes the calls, and takes the agents' push notifications about them.
type Dialler struct {
	core      *sdk.Client
	guard     *egress.Guard
	publicURL string
	cards     sync.Map // of cachedCard, by the ID of its entry
	transfers *semaphore.Weighted

	mu    sync.Mutex
	calls map[string]*call
}

// New returns a dialler. Without a public URL it asks for no push notifications, and polls.
func New(core *sdk.Client, guard *egress.Guard, publicURL string) *Dialler {
	return &Dialler{core: core, guard: guard, publicURL: publicURL, transfers: semaphore.NewWeighted(filesInTransfer), calls: map[string]*call{}}
}

// Run makes calls until ctx ends.
func (d *Dialler) Run(ctx context.Context) {
	query := spec.CallsQuery{Instance: rand.Text()}
	for ctx.Err() == nil {
		list, err := sdk.Call(ctx, d.core, spec.ListOpenCalls, &query)
		if err == nil {
			query.Known = list.Version
			d.keepTo(ctx, list.Calls)
		} else if ctx.Err() == nil {
			slog.Warn("cannot list the calls to outside agents", "error", err)
			if !sdk.Temporary(err) { // A revoked gateway stops calling.
				d.keepTo(ctx, nil)
			}
			_ = sdk.Sleep(ctx, failurePause)
		}
	}
}

func (d *Dialler) keepTo(ctx context.Context, open []spec.OpenCall) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.calls, func(id string, c *call) bool {
		// One that has just been abandoned starts again, for its other job.
		ended := !slices.ContainsFunc(open, func(listed spec.OpenCall) bool { return listed.ID == id && listed.State.Abandoned() == c.abandoned })
		if ended {
			c.stop()
		}
		return ended
	})
	for _, listed := range open {
		c := d.calls[listed.ID]
		if c == nil {
			c = d.start(ctx, listed)
			d.calls[listed.ID] = c
		}
		c.revision.Store(listed.Revision)
		if listed.Cancel > c.lastWish {
			c.lastWish = listed.Cancel
			c.canceling.Store(true)
			c.nudge()
		}
	}
}

// ServeHTTP takes a push notification. It is only a reason to call GetTask, so one
// that is repeated, replayed or out of order changes nothing.
func (d *Dialler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	c := d.calls[strings.TrimPrefix(r.URL.Path, PushPath)]
	d.mu.Unlock()
	if r.Method != http.MethodPost || c == nil || !c.admits(r.Header) {
		http.Error(w, "there is no such subscription", http.StatusNotFound)
		return
	}
	var pushed a2a.StreamResponse
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, spec.MaxRequestBytes))
	// One that is too long to read is a hint all the same.
	if task := c.pushedTask.Load(); err == nil && (json.Unmarshal(body, &pushed) != nil || pushed.Event == nil || task == nil || pushed.TaskInfo().TaskID != *task) {
		http.Error(w, "the body is no StreamResponse about this subscription's task", http.StatusBadRequest)
		return
	}
	c.nudge()
	w.WriteHeader(http.StatusNoContent)
}

// admits takes the token in either of the places where SDKs put it.
func (c *call) admits(header http.Header) bool {
	is := func(given, want string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 1 }
	return is(header.Get("Authorization"), "Bearer "+c.pushToken) || is(header.Get("X-A2A-Notification-Token"), c.pushToken)
}
