package demo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2/maybe"
	"golang.org/x/sync/errgroup"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/homeserver"
	"parley/mls/member"
	"parley/spec"
)

const (
	// authenticatorFile is where the command line looks for a profile's software passkey.
	authenticatorFile = "authenticator.json"
	legalHandle       = "legal"
	parallelSignUps   = 16
)

var errOffboarded = errors.New("was offboarded")

// person is a synthetic person who is signed in.
type person struct {
	handle, secret, profile string
	passkey                 *softkey.Key
	client                  *sdk.Client
}

func (p *person) id() spec.PersonID { return p.client.Identity().Person }

// gatherPeople signs everyone in. The administrator goes first, to invite the others.
func (d *demo) gatherPeople(ctx context.Context) error {
	for _, known := range d.state.People {
		d.people = append(d.people, &person{handle: known.Handle, secret: known.Secret, profile: filepath.Join(d.config.DataDir, "profiles", known.Handle)})
	}
	signIn := func(p *person) error {
		if err := d.signIn(ctx, p); errors.Is(err, errOffboarded) {
			slog.Warn("leaving a person out", "handle", p.handle, "reason", err)
		} else if err != nil {
			return fmt.Errorf("sign in as %s: %w", p.handle, err)
		}
		return nil
	}
	if err := signIn(d.people[0]); err != nil {
		return err
	}
	var others errgroup.Group
	others.SetLimit(parallelSignUps)
	for _, p := range d.people[1:] {
		others.Go(func() error { return signIn(p) })
	}
	if err := others.Wait(); err != nil {
		return err
	}
	if d.people = slices.DeleteFunc(d.people, func(p *person) bool { return p.client == nil }); len(d.people) == 0 {
		return errors.New("all of the demo's people were offboarded; give it a new --data folder")
	}
	return nil
}

// signIn keeps the person's profile if it works, and otherwise enrols a new one.
func (d *demo) signIn(ctx context.Context, p *person) (err error) {
	p.passkey, err = softkey.Load(d.state.passkeyPath(p.handle))
	hasPasskey := err == nil
	if errors.Is(err, fs.ErrNotExist) {
		p.passkey = softkey.New()
	} else if err != nil {
		return err
	}
	p.passkey.HTTP = d.http
	if hasPasskey {
		if err := d.resume(ctx, p); !signedOut(err) {
			return err
		}
		if err := d.enrol(ctx, p); !signedOut(err) {
			return err
		}
	}
	if err := d.makePasskey(ctx, p); err != nil {
		return err
	}
	return d.enrol(ctx, p)
}

func signedOut(err error) bool {
	return errors.Is(err, sdk.ErrNoProfile) || slices.Contains([]spec.Code{spec.Revoked, spec.Unauthenticated, spec.Forbidden}, spec.CodeOf(err))
}

func (d *demo) options(p *person) sdk.Options {
	return sdk.Options{HTTP: d.http, Program: "parley-demo", Approve: func(ctx context.Context, approvalURL string) error {
		_, err := p.passkey.Approve(ctx, approvalURL)
		return err
	}}
}

func (d *demo) resume(ctx context.Context, p *person) error {
	client, err := sdk.Open(p.profile, d.options(p))
	if origin := d.server.Origin.String(); err == nil && client.Identity().Origin != origin {
		if err := moveProfile(p.profile, origin); err != nil {
			return err
		}
		client, err = sdk.Open(p.profile, d.options(p))
	}
	if err != nil {
		return err
	}
	if _, err := sdk.Call(ctx, client, spec.GetSelf, nil); err != nil {
		return err
	}
	p.client = client
	if err := member.Enrol(ctx, client, ""); err != nil {
		return err
	}
	return p.passkey.Save(filepath.Join(p.profile, authenticatorFile))
}

// moveProfile points a profile at the demo's new port. It stays the same harness, with its cursor.
func moveProfile(folder, origin string) error {
	path := filepath.Join(folder, sdk.ProfileFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var profile map[string]any
	if err := json.Unmarshal(data, &profile); err != nil {
		return err
	}
	profile["url"], profile["origin"] = origin, origin
	return maybe.WriteFile(path, spec.MustEncode(profile), 0o600)
}

// enrol saves the profile last, so that a profile is the mark of a finished sign-up.
func (d *demo) enrol(ctx context.Context, p *person) error {
	enrolment, err := sdk.Enrol(ctx, d.server.Origin.String(), spec.NewEnrolment{Name: "Demo terminal", Kind: spec.CLI}, d.options(p))
	if err != nil {
		return err
	}
	code, err := p.passkey.Approve(ctx, enrolment.ApprovalURL)
	if err != nil {
		return err
	}
	if p.client, err = enrolment.Complete(ctx, code); err != nil {
		return err
	}
	if p.handle == legalHandle && p != d.people[0] { // An administrator cannot have the role.
		if err := d.giveLegalRole(ctx, p); err != nil {
			return err
		}
	}
	if err := p.client.Save(p.profile); err != nil {
		return err
	}
	if err := member.Enrol(ctx, p.client, ""); err != nil {
		return err
	}
	return p.passkey.Save(filepath.Join(p.profile, authenticatorFile))
}

func (d *demo) giveLegalRole(ctx context.Context, p *person) error {
	self, err := sdk.Call(ctx, p.client, spec.GetSelf, nil)
	if err != nil || slices.Contains(self.Person.Roles, spec.Legal) {
		return err
	}
	roles := spec.RoleList{Roles: append(self.Person.Roles, spec.Legal)}
	return d.asAdministrator(func(admin *sdk.Client) error {
		_, err := sdk.Call(ctx, admin, spec.SetRoles, &spec.ToPerson[spec.RoleList]{Person: p.handle, Body: roles})
		if spec.CodeOf(err) == spec.Forbidden { // It was taken away in an earlier run.
			return nil
		}
		return err
	})
}

func (d *demo) asAdministrator(act func(*sdk.Client) error) error {
	admin := d.people[0]
	if admin.client == nil {
		return fmt.Errorf("the administrator %s %w", admin.handle, errOffboarded)
	}
	return act(admin.client)
}

// makePasskey recovers the account if it exists, as after a kill that came before
// its passkey was saved, and otherwise signs up.
func (d *demo) makePasskey(ctx context.Context, p *person) error {
	recovery, err := homeserver.RecoveryLink(d.server.Options, p.handle)
	if err != nil {
		return err
	}
	if _, err = p.passkey.Redeem(ctx, recovery.URL, spec.NewAccount{}); spec.CodeOf(err) == spec.NotFound {
		err = d.signUp(ctx, p)
	}
	if spec.CodeOf(err) == spec.Expired { // A fresh link is void only if its person is gone.
		return errOffboarded
	} else if err != nil {
		return err
	}
	return p.passkey.Save(d.state.passkeyPath(p.handle))
}

func (d *demo) signUp(ctx context.Context, p *person) error {
	details := spec.NewAccount{Handle: p.handle, Email: p.handle + "@example.com", Name: strings.ToUpper(p.handle[:1]) + p.handle[1:]}
	link, err := d.server.FirstRunLink(ctx)
	if err == nil && link == "" {
		err = d.asAdministrator(func(admin *sdk.Client) error {
			invitation, err := sdk.Call(ctx, admin, spec.Invite, &spec.WithBody[spec.NewInvitation]{Body: spec.NewInvitation{Email: details.Email, Handle: p.handle}})
			link = invitation.URL
			return err
		})
	}
	if err != nil {
		return err
	}
	_, err = p.passkey.Redeem(ctx, link, details)
	return err
}
