package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// world is the domain home.test, as two replicas on one database and one store of files.
type world struct {
	t        *testing.T
	db       *database
	replicas [2]*rig.Server
	// gateways is the address by which partners reach either replica.
	gateways *link
	// objects is the way to the S3 store, if files are kept there.
	objects *link
}

// newWorld takes the settings of the store of files.
func newWorld(t *testing.T, files string) *world {
	w := &world{t: t, db: startDatabase(t)}
	listens := []string{rig.FreeAddress(), rig.FreeAddress()}
	w.gateways = newLink(t, nil, listens...)
	settings := func(i int) string {
		return fmt.Sprintf("[federation]\nlisten = %q\npublic_url = 'http://%s'\n", listens[i], w.gateways.address)
	}
	first := rig.MustNew(t, rig.Options{Domain: "home.test", Config: files})
	first.DatabaseURL = w.db.url()
	require.NoError(t, os.WriteFile(filepath.Join(first.DataDir, "parley.toml"), []byte(files+settings(0)), 0o600))
	first.MustRestart(t)
	w.replicas = [2]*rig.Server{first, first.MustReplicate(t, settings(1))}
	return w
}

// balancer sends each request, and each socket, to a replica that it picks at random.
func (w *world) balancer() *http.Client {
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, w.replicas[rand.N(2)].Address)
	}}}
}

// enrol gives a person a new device, each step at whichever replica the balancer picks.
func (w *world) enrol(ctx context.Context, name string) (*sdk.Client, error) {
	key, err := w.replicas[0].Softkey(name)
	if err != nil {
		return nil, err
	}
	key.HTTP = w.balancer()
	return rig.Enrol(ctx, w.replicas[0].URL, key)
}

func (w *world) device(name string) *sdk.Client {
	return persist(w.t, "a device is enrolled", func() (*sdk.Client, error) { return w.enrol(w.t.Context(), name) })
}

// at returns the same device, whose requests all reach one replica.
func (w *world) at(replica int, client *sdk.Client) *sdk.Client {
	return client.With(sdk.Options{HTTP: &http.Client{Transport: w.replicas[replica].Transport()}, RetryFor: 2 * time.Minute})
}

// restart kills a replica and starts it again, as often as it takes.
func (w *world) restart(replica *rig.Server) {
	replica.Kill()
	rig.Eventually(w.t, "the replica starts", func() bool { return replica.Start(w.t.Context()) == nil })
}

// persist repeats a call until it succeeds.
func persist[T any](t *testing.T, what string, call func() (T, error)) (result T) {
	t.Helper()
	var err error
	defer func() {
		if err != nil {
			t.Logf("%s: %v", what, err)
		}
	}()
	rig.Eventually(t, what, func() bool {
		if result, err = call(); err != nil {
			time.Sleep(retryPause)
		}
		return err == nil
	})
	return result
}

const retryPause = 50 * time.Millisecond

func messages(events []spec.Event) (found []Event) {
	for _, event := range events {
		if event.Type == spec.Message {
			found = append(found, Event{event.Key, event.EventID})
		}
	}
	return found
}
