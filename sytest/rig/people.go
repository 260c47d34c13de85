package rig

import (
	"context"
	"os/exec"
	"path/filepath"
	"testing"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
)

// Profile returns the profile folder of one of a demo's people.
func (s *Server) Profile(name string) string { return filepath.Join(s.DataDir, "profiles", name) }

// Command returns a run of the command line as one of a demo's people.
func (s *Server) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	return Command(ctx, append([]string{"--profile", s.Profile(name)}, args...)...)
}

// Softkey returns the passkey of one of a demo's people.
func (s *Server) Softkey(name string) (*softkey.Key, error) {
	return softkey.Load(filepath.Join(s.Profile(name), "authenticator.json"))
}

// Client returns the harness in a person's profile. It approves its own
// requests; With(sdk.Options{}) gives one that does not.
func (s *Server) Client(name string) (*sdk.Client, error) {
	key, err := s.Softkey(name)
	if err != nil {
		return nil, err
	}
	return sdk.Open(s.Profile(name), Approving(key))
}

// Enrol gives a person one more harness, which is only in memory.
func (s *Server) Enrol(ctx context.Context, name string) (*sdk.Client, error) {
	key, err := s.Softkey(name)
	if err != nil {
		return nil, err
	}
	return Enrol(ctx, s.URL, key)
}

// Enrol enrols a harness for the holder of a passkey, on any server.
func Enrol(ctx context.Context, serverURL string, key *softkey.Key) (*sdk.Client, error) {
	return enrol(ctx, serverURL, key, spec.NewEnrolment{Name: "Test harness"})
}

// EnrolAgent enrols an agent of the holder of a passkey, for a test that plays its supervisor.
func EnrolAgent(ctx context.Context, serverURL string, key *softkey.Key, name string) (*sdk.Client, error) {
	return enrol(ctx, serverURL, key, spec.NewEnrolment{Name: name, Kind: spec.Agent})
}

func enrol(ctx context.Context, serverURL string, key *softkey.Key, harness spec.NewEnrolment) (*sdk.Client, error) {
	enrolment, err := sdk.Enrol(ctx, serverURL, harness, Approving(key))
	if err != nil {
		return nil, err
	}
	code, err := key.Approve(ctx, enrolment.ApprovalURL)
	if err != nil {
		return nil, err
	}
	return enrolment.Complete(ctx, code)
}

// Approving returns the options of a client whose approvals key answers.
func Approving(key *softkey.Key) sdk.Options {
	return sdk.Options{HTTP: key.HTTP, Approve: func(ctx context.Context, approvalURL string) error {
		_, err := key.Approve(ctx, approvalURL)
		return err
	}}
}

// MustProfile signs a person in on one more machine, which has their passkey and reaches
// the server at url. It returns a name that goes wherever the person's does.
func (s *Server) MustProfile(t testing.TB, person, url string) string {
	t.Helper()
	name, key := person+"-"+spec.RandomName(), s.MustSoftkey(t, person)
	client, err := Enrol(t.Context(), url, key)
	must(t, err)
	must(t, client.Save(s.Profile(name)))
	must(t, key.Save(filepath.Join(s.Profile(name), "authenticator.json")))
	return name
}

// MustHire returns the passkey of a new account, whose address is its handle at example.com.
// A demo does not know it, and so never signs it in by itself.
func MustHire(t testing.TB, admin *sdk.Client, handle string) *softkey.Key {
	t.Helper()
	invitation := MustCall(t, admin, spec.Invite, &spec.WithBody[spec.NewInvitation]{Body: spec.NewInvitation{Email: handle + "@example.com", Handle: handle}})
	key := softkey.New()
	_, err := key.Redeem(t.Context(), invitation.URL, spec.NewAccount{Name: "Newcomer"})
	must(t, err)
	return key
}
