package files_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// partners is a room that alice of a.test owns, and to which bob of b.test can be invited.
type partners struct {
	host, home *rig.Domain
	alice, bob *sdk.Client
	room       spec.RoomID
}

func (p partners) inNewRoom(t *testing.T, class spec.Class) partners {
	p.room = rig.MustShow[spec.Room](t, p.host.Server, "alice", "room", "create", spec.RandomName(), "--class", string(class)).RoomID
	return p
}

func (p partners) bobJoins(t *testing.T) {
	p.host.MustAdmitByCLI(t, "alice", p.room, p.home.Server, "bob")
}

func TestSharedRooms(t *testing.T) {
	t.Parallel()
	options := rig.Mixed(2)
	options[1].Config = "[files]\nallow = ['executable']"
	domains := rig.MustFederate(t, options...)
	p := partners{host: domains[0], home: domains[1], alice: domains[0].MustClient(t, "alice"), bob: domains[1].MustClient(t, "bob")}
	for name, run := range map[string]func(*testing.T, partners){
		"each side keeps and scans its own copy": eachSideKeepsItsOwn,
		"a file waits out an outage":             fileWaitsOutAnOutage,
		"a room moves only once its files have":  filesMoveFirst,
	} {
		t.Run(name, func(t *testing.T) { run(t, p.inNewRoom(t, spec.Managed)) })
	}
	for _, class := range []spec.Class{spec.Restricted, spec.Sealed} {
		t.Run("the clients encrypt in "+string(class), func(t *testing.T) { clientsEncrypt(t, p.inNewRoom(t, class)) })
	}
	t.Run("a partner gets only what its members see", func(t *testing.T) { strangerGetsNothing(t, p.inNewRoom(t, spec.Managed)) })
}

func eachSideKeepsItsOwn(t *testing.T, p partners) {
	before := rig.MustSendFile(t, p.alice, p.room, "before.txt", "before bob").ArtifactID
	p.bobJoins(t)
	hosts, guests := rig.MustSendFile(t, p.alice, p.room, "a.bin", twoParts).ArtifactID, rig.MustSendFile(t, p.bob, p.room, "b.bin", twoParts).ArtifactID
	empty := rig.MustSendFile(t, p.bob, p.room, "empty", "").ArtifactID
	for _, c := range []*sdk.Client{p.alice, p.bob} {
		for _, id := range []spec.ArtifactID{hosts, guests, empty} {
			require.NotNil(t, rig.MustAwaitFile(t, c, id).Scan)
		}
	}
	mustBeUnavailable(t, p.bob, before, spec.NotFound)

	// Only bob's home allows programs.
	fromGuest := rig.MustSendFile(t, p.bob, p.room, "b.exe", program).ArtifactID
	mustFetch(t, p.bob, fromGuest, program)
	mustBeHeld(t, p.alice, fromGuest, spec.FoundExecutable)
	fromHost := rig.MustSendFile(t, p.alice, p.room, "a.exe", program).ArtifactID
	mustBeHeld(t, p.bob, fromHost, spec.HeldByPartner)
	require.Empty(t, objectsOf(t, p.home.Server, fromHost))

	p.host.Inbound.Cut()
	p.home.Inbound.Cut()
	mustFetch(t, p.bob, hosts, twoParts)
	mustFetch(t, p.alice, guests, twoParts)
	p.host.Inbound.Heal()
	p.home.Inbound.Heal()

	atHost, atHome := objectsOf(t, p.host.Server, guests), objectsOf(t, p.home.Server, guests)
	rig.MustSubmit(t, p.bob, p.room, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: rig.MustAwaitFile(t, p.bob, guests).EventID}, nil))
	mustLoseObjects(t, folderOf(p.host.Server), atHost)
	mustLoseObjects(t, folderOf(p.home.Server), atHome)
}

// loseParts keeps a domain from giving out files, and reports each try.
func loseParts(t *testing.T, d *rig.Domain) (tried func() bool) {
	tries := make(chan struct{}, 1)
	d.Inbound.Set(func(packet rig.Packet) rig.Fate {
		if packet.Operation != spec.FetchPart.Name {
			return rig.Deliver
		}
		select {
		case tries <- struct{}{}:
		default:
		}
		return rig.Lose
	})
	t.Cleanup(d.Inbound.Heal)
	return func() bool { return len(tries) > 0 }
}

func fileWaitsOutAnOutage(t *testing.T, p partners) {
	p.bobJoins(t)
	tried := loseParts(t, p.home)
	id := rig.MustSendFile(t, p.bob, p.room, "a.txt", "content").ArtifactID
	rig.Eventually(t, "the host has asked for the file", tried)
	p.host.Kill()
	p.host.MustRestart(t)
	mustBeUnavailable(t, p.alice, id, spec.FileNotReady)
	p.home.Inbound.Heal()
	mustFetch(t, p.alice, id, "content")
}

func filesMoveFirst(t *testing.T, p partners) {
	early := rig.MustAwaitFile(t, p.alice, rig.MustSendFile(t, p.alice, p.room, "early.bin", twoParts).ArtifactID).ArtifactID
	mustBeHeld(t, p.alice, rig.MustSendFile(t, p.alice, p.room, "a.exe", program).ArtifactID, spec.FoundExecutable)
	p.bobJoins(t)
	loseParts(t, p.host)
	p.host.MustCLI(t, "alice", "room", "transfer", string(p.room), "--to", "b.test", "--history")
	rig.Eventually(t, "the target has consented", func() bool {
		_, err := sdk.Call(t.Context(), p.bob, spec.AcceptTransfer, &spec.InRoom{Room: p.room})
		return err == nil
	})
	owner := func() string { return rig.MustCall(t, p.bob, spec.GetRoom, &spec.InRoom{Room: p.room}).OwnerDomain }
	rig.Eventually(t, "the target has put off an offer", func() bool { return strings.Contains(p.host.Log(), "files are still being fetched") })
	require.Equal(t, "a.test", owner())

	p.host.Inbound.Heal()
	rig.Eventually(t, "the room has moved", func() bool { return owner() == "b.test" })
	require.Equal(t, []string{string(early)}, column(t, p.home.Server, `SELECT id FROM artifacts WHERE verified AND room_id = '`+string(p.room)+`'`))
	mustFetch(t, p.bob, rig.MustSendFile(t, p.alice, p.room, "late.txt", "as a guest").ArtifactID, "as a guest")
}

func clientsEncrypt(t *testing.T, p partners) {
	const name, content = "tamarind.txt", "a secret about kumquats"
	p.bobJoins(t)
	room, sealed := string(p.room), spec.ClassOf(p.room) == spec.Sealed
	send := func(d *rig.Domain, who, name, content string) spec.ArtifactID {
		cmd := d.Command(t.Context(), who, "file", "send", room, "-", "--name", name, "--json")
		cmd.Stdin = strings.NewReader(content)
		result := rig.Run(t, cmd)
		require.Zero(t, result.Code, result.Stderr)
		return artifactIn(t, result.Stdout)
	}
	hosts, guests := send(p.host, "alice", name, content+twoParts), send(p.home, "bob", name, content)
	require.Equal(t, sealed, rig.MustAwaitFile(t, p.bob, hosts).Unscanned)
	require.Equal(t, sealed, rig.MustAwaitFile(t, p.alice, guests).Scan == nil)

	dir := folder(t.TempDir())
	got := p.home.CLI(t, "bob", "file", "get", string(hosts), "--out", string(dir))
	require.Equal(t, sealed, strings.Contains(got.Stderr, "unscanned"), got.Stderr)
	require.Equal(t, manifestOf(content+twoParts), manifestOf(string(dir.read(t, filepath.Join(string(dir), name)))))
	require.Equal(t, content, p.host.MustCLI(t, "alice", "file", "get", string(guests), "--out", "-"))
	listed := p.host.MustCLI(t, "alice", "file", "list", room, "--json")
	require.Equal(t, 2, strings.Count(listed, name))
	require.NotContains(t, listed, "AGE-SECRET-KEY")

	// What the server itself gives out has neither the name nor the content.
	described, err := p.alice.Do(t.Context(), "GET", "/v1/files/"+string(guests), nil)
	require.NoError(t, err)
	require.NotContains(t, string(described), name)
	issued, err := ticketFor(t.Context(), p.alice, guests)
	require.NoError(t, err)
	served, err := p.alice.Do(t.Context(), "GET", "/v1/downloads/"+issued.Ticket, nil)
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(string(served), "age-encryption.org/v1\n") && !strings.Contains(string(served), content))
	_, err = sdk.Call(t.Context(), p.alice, spec.ReserveUpload, &spec.ToRoom[spec.NewUpload]{Room: p.room, Body: spec.NewUpload{Key: "key", FileManifest: manifestOf("")}})
	rig.MustBeRefused(t, "a name in clear", err, spec.InvalidRequest, "encrypted first")

	if executable := send(p.host, "alice", "setup.exe", program); !sealed {
		require.Equal(t, []spec.Finding{{Kind: spec.FoundExecutable}}, mustBeHeld(t, p.alice, executable, spec.FoundExecutable).Scan.Findings)
	}
}

func strangerGetsNothing(t *testing.T, p partners) {
	stranger := rig.MustPartner(t, "c.test")
	stranger.MustLink(t, p.host.Server)
	p.bobJoins(t)
	id := rig.MustSendFile(t, p.alice, p.room, "a.txt", "content").ArtifactID
	mustFetch(t, p.bob, id, "content")
	for _, asked := range []spec.ArtifactID{id, spec.NewArtifactID(p.room, "a.test"), "f_\x00"} {
		_, err := rig.CallAs(t.Context(), stranger, spec.FetchPart, &spec.PartQuery{Artifact: asked})
		rig.MustBeRefused(t, "a partner with no member in the room", err, spec.NotFound, "no such file")
	}
}
