package sytest_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

func TestAHelloWorksOnceEvenInACrowd(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		const hellos, copies = 20, 3
		server := rig.MustStart(t, rig.Options{Database: db})
		alice := server.MustClient(t, "alice")
		var frames [hellos]string
		var wires [hellos][copies]*rig.Wire
		for i := range hellos {
			credentials, err := alice.Credentials(t.Context(), http.MethodGet, spec.SocketPath)
			require.NoError(t, err)
			frames[i] = string(spec.MustEncode(spec.ClientFrame{Hello: &spec.Hello{Credentials: credentials, Offer: spec.NewOffer("sytest")}}))
			for j := range copies {
				wires[i][j] = server.MustDial(t)
				wires[i][j].Write(frames[i])
			}
		}
		for i := range hellos {
			welcomes := 0
			for _, wire := range wires[i] {
				if _, err := wire.Read(); err == nil {
					welcomes++
				} else {
					rig.MustBeRefused(t, "a copy of a hello", err, spec.InvalidProof, "already used")
				}
			}
			if welcomes != 1 {
				t.Fatalf("%d copies of a hello were welcomed", welcomes)
			}
		}
		server.Kill()
		server.MustRestart(t)
		replay := server.MustDial(t)
		replay.Write(frames[hellos-1])
		_, err := replay.Read()
		rig.MustBeRefused(t, "a hello from before a crash", err, spec.InvalidProof, "already used")
	})
}
