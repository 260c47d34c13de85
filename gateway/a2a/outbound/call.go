package outbound

import (
	"context"
	"crypto/rand"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"parley/clients/sdk"
	"parley/spec"
)

// call is one question. Only its goroutine touches what is not atomic.
type call struct {
	*Dialler
	spec.OpenCall
	stop      func()
	abandoned bool  // from its start, and so never changed
	lastWish  int64 // to cancel; the dialler's lock guards it

	wake       chan struct{}
	canceling  atomic.Bool
	revision   atomic.Int64
	pushToken  string
	pushedTask atomic.Pointer[a2a.TaskID]

	conn      *connection
	pushed    bool
	seen      map[string]bool
	progress  int
	artifacts []*a2a.Artifact // those of which chunks are still to come
}

func (d *Dialler) start(ctx context.Context, listed spec.OpenCall) *call {
	c := &call{Dialler: d, OpenCall: listed, abandoned: listed.State.Abandoned(), wake: make(chan struct{}, 1), pushToken: rand.Text(), seen: map[string]bool{}}
	c.revision.Store(listed.Revision)
	ctx, c.stop = context.WithCancel(ctx)
	go c.run(ctx)
	return c
}

func (c *call) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *call) run(ctx context.Context) {
	defer c.stop()
	switch c.State {
	case spec.AskQueued:
		c.send(ctx)
	case spec.AskSent:
		c.lose(ctx, spec.AskResponseUnknown, faultError("the server stopped while it waited for the answer"))
	case spec.AskRevoked, spec.AskTimedOut:
		c.abandon(ctx)
		return
	default:
	}
	c.follow(ctx)
}

// lose reports a question that brought no result. A follow-up's task can still be asked after.
func (c *call) lose(ctx context.Context, outcome spec.AskState, cause error) {
	if outcome == spec.AskResponseUnknown && c.Task != "" {
		outcome = spec.AskStateUnknown
	}
	c.report(ctx, spec.CallReport{State: outcome, Detail: explain(cause)})
}

// persist repeats a call to the core through its outages.
func persist[In, Out any](ctx context.Context, core *sdk.Client, endpoint spec.Endpoint[In, Out], in *In) (Out, error) {
	for {
		out, err := sdk.Call(ctx, core, endpoint, in)
		if ctx.Err() != nil || !sdk.Temporary(err) && spec.CodeOf(err) != spec.FileNotReady && spec.CodeOf(err) != spec.InvalidProof {
			return out, err
		}
		_ = sdk.Sleep(ctx, failurePause)
	}
}

// dial connects, unless it has done so under the entry as it now stands.
func (c *call) dial(ctx context.Context) error {
	if c.conn != nil && c.conn.agent.Revision >= c.revision.Load() {
		return nil
	}
	callee, err := persist(ctx, c.core, spec.GetCallee, &spec.ByID{ID: c.ID})
	if err != nil {
		return err
	}
	for _, key := range callee.Seen {
		c.seen[key] = true
	}
	c.pushed = false
	c.conn, err = c.connect(ctx, callee)
	return err
}

// send asks the question, once. It carries its text and files, and nothing about who asked or where.
func (c *call) send(ctx context.Context) {
	if err := c.dial(ctx); err != nil {
		c.lose(ctx, spec.AskNotSent, err)
		return
	}
	question, err := persist(ctx, c.core, spec.BeginSend, &spec.SendAttempt{ByID: spec.ByID{ID: c.ID}, Attempt: rand.Text()})
	if spec.CodeOf(err) == spec.Conflict { // The call has ended, or another gateway sent it just before it lost its calls.
		c.State = spec.AskSent
		c.lose(ctx, spec.AskResponseUnknown, faultError("another gateway sent it"))
		return
	} else if err != nil {
		c.lose(ctx, spec.AskNotSent, faultError("one of its files is held or gone"))
		return
	}
	c.State = spec.AskSent
	request := &a2a.SendMessageRequest{
		Tenant: c.conn.tenant, Config: &a2a.SendMessageConfig{ReturnImmediately: !c.conn.offers.Streaming, HistoryLength: new(0)},
		Message: &a2a.Message{ID: c.ID, Role: a2a.MessageRoleUser, TaskID: a2a.TaskID(c.Task), ContextID: c.Context, Parts: partsOf(question)},
	}
	heard, err := c.listen(ctx, func(ctx context.Context) iter.Seq2[a2a.Event, error] {
		if c.conn.offers.Streaming {
			return c.conn.SendStreamingMessage(ctx, version, request)
		}
		return func(yield func(a2a.Event, error) bool) { yield(c.conn.SendMessage(ctx, version, request)) }
	})
	if !heard {
		c.lose(ctx, outcomeOf(err), err)
	}
}

func partsOf(question spec.Outgoing) (parts a2a.ContentParts) {
	if question.Body != "" {
		parts = append(parts, a2a.NewTextPart(question.Body))
	}
	for _, file := range question.Files {
		parts = append(parts, &a2a.Part{Content: a2a.Raw(file.Data), Filename: file.Name, MediaType: file.MediaType})
	}
	return parts
}

// listen reports a stream's events until the task pauses or ends. A wish to cancel
// breaks it off, but not before there is a task to cancel.
func (c *call) listen(ctx context.Context, open func(context.Context) iter.Seq2[a2a.Event, error]) (heard bool, err error) {
	streaming, hangUp := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer hangUp()
	watch := sync.OnceFunc(func() {
		watcher.Go(func() {
			for !c.canceling.Load() && streaming.Err() == nil {
				select {
				case <-c.wake:
				case <-streaming.Done():
				}
			}
			hangUp()
		})
	})
	if c.State != spec.AskSent {
		watch()
	}
	c.artifacts = nil // Chunks may have been missed since the last stream.
	for event, err := range open(streaming) {
		if err == nil {
			err = c.take(ctx, event, !heard && c.State == spec.AskSent)
		}
		if err != nil {
			return heard, err
		}
		if heard = true; !c.State.Running() {
			break
		}
		watch()
	}
	return heard, errBrokenOff
}

// report tells the core, and stops the call if that was the last that it takes.
func (c *call) report(ctx context.Context, r spec.CallReport) {
	r.Task, r.Context = c.Task, c.Context
	_, err := persist(ctx, c.core, spec.ReportCall, &spec.ToCall{ByID: spec.ByID{ID: c.ID}, Body: r})
	switch {
	case err == nil:
		c.seen[r.Key] = r.Key != ""
		if !r.State.Aside() {
			c.State = r.State
		}
	case ctx.Err() == nil && spec.CodeOf(err) != spec.Conflict && r.Via != "":
		slog.Warn("the core refused what an outside agent sent", "call", c.ID, "error", err)
		c.report(ctx, spec.CallReport{State: spec.AskInvalid, Detail: "it could not be stored"})
	}
	if err != nil || c.State.Final() {
		c.stop()
	}
}
