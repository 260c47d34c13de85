// Package member is a Go device's side of encrypted rooms. It gives the member in
// mls/engine an encrypted store in the device's profile, and the SDK as its transport.
// Nothing is loaded or opened until an encrypted room is used, and several
// processes can use one profile at once.
package member

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"parley/clients/sdk"
	"parley/mls/engine"
	"parley/spec"
)

// Folder is where a profile keeps its devices' keys and what they have decrypted.
const Folder = "sealed"

// Member is one device. It is safe for concurrent use.
type Member struct {
	client   *sdk.Client // has no keys, and so sends ciphertext as it is
	provider string

	turn   chan struct{} // a lock that a context can give up on; guards the rest
	lock   *flock.Flock
	host   *host
	engine *engine.Engine
}

// New returns the device of a client that has a profile folder. Provider is "" unless the client is an agent's.
func New(client *sdk.Client, provider string) *Member {
	return &Member{client: client.WithKeys(nil), provider: provider, turn: make(chan struct{}, 1)}
}

// Enrol offers a new harness to sealed rooms, so that it can be added before it is next used.
// A binary without the engine has nothing to offer, and says so when such a room is used.
func Enrol(ctx context.Context, client *sdk.Client, provider string) error {
	m := New(client, provider)
	defer m.Close()
	if _, err := os.Stat(m.folder()); err == nil || !engine.Built() {
		return nil
	}
	if client.Dir() != "" {
		if err := Erase(client.Dir()); err != nil { // An earlier harness's, which ended with its key.
			return err
		}
	}
	return m.call(ctx, "publish", nil)
}

// Each harness has its own, since its store's key comes from the harness's.
func (m *Member) folder() string {
	return filepath.Join(m.client.Dir(), Folder, m.client.Identity().Thumbprint)
}

// Close lets go of the store and the engine. A later call opens them again.
func (m *Member) Close() (err error) {
	m.turn <- struct{}{}
	defer func() { <-m.turn }()
	if m.host != nil {
		err = m.host.close()
	}
	m.host, m.engine = nil, nil
	return err
}

func (m *Member) call(ctx context.Context, method string, result any, parameters ...any) error {
	return m.exclusively(ctx, func() error { return m.engine.Call(method, result, parameters...) })
}

// exclusively runs work while no other goroutine or process uses the device.
func (m *Member) exclusively(ctx context.Context, work func() error) error {
	if !engine.Built() {
		return engine.ErrNotBuilt
	}
	select {
	case m.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	release := func() { _ = m.lock.Unlock(); <-m.turn }
	locked := make(chan error, 1)
	go func() { locked <- m.lockFolder() }() // The kernel wakes a waiter at once, where polling would starve.
	select {
	case err := <-locked:
		defer release()
		if err != nil {
			return fmt.Errorf("cannot lock the device's keys: %w", err)
		}
	case <-ctx.Done():
		go func() { <-locked; release() }() //nolint:errcheck // Nobody waits for it any more.
		return context.Cause(ctx)
	}
	if m.engine == nil {
		if err := m.start(ctx); err != nil {
			return err
		}
	}
	m.host.ctx, m.host.receipts, m.host.failures = ctx, nil, map[string]error{}
	return work()
}

func (m *Member) lockFolder() error {
	if m.host == nil {
		m.lock = flock.New(filepath.Join(m.folder(), "lock"))
		if m.client.Dir() == "" {
			return errors.New("the client has no profile folder")
		}
		if err := os.MkdirAll(m.folder(), 0o700); err != nil {
			return err
		}
	}
	return m.lock.Lock()
}

func (m *Member) start(ctx context.Context) error {
	h, err := openHost(ctx, m.client, m.folder())
	if err != nil {
		return err
	}
	self := engine.Identity{Provider: m.provider}
	var addressErr, keyErr error
	self.Address, addressErr = h.address()
	self.HarnessKey, keyErr = m.client.PublicKey()
	if err = errors.Join(addressErr, keyErr); err == nil {
		m.engine, err = engine.Start(h, self)
	}
	if err != nil {
		m.engine = nil
		return errors.Join(err, h.close())
	}
	m.host = h
	return nil
}

// Send implements [sdk.Keys].
func (m *Member) Send(ctx context.Context, room spec.RoomID, submissions []spec.Submission) []sdk.Result {
	results := make([]sdk.Result, len(submissions))
	err := m.exclusively(ctx, func() error {
		var outcomes []engine.Outcome
		err := m.engine.Call("send", &outcomes, room, submissions)
		for i, outcome := range outcomes {
			results[i] = m.host.resultOf(outcome)
		}
		return err
	})
	for i := 0; err != nil && i < len(results); i++ {
		results[i].Err = err
	}
	return results
}

// Open implements [sdk.Keys].
func (m *Member) Open(ctx context.Context, events []spec.Event) (opened []spec.Event, err error) {
	err = m.call(ctx, "open", &opened, events)
	return opened, err
}

// OpenMeeting implements [sdk.Keys].
func (m *Member) OpenMeeting(ctx context.Context, room spec.RoomID, meeting spec.Meeting) (opened spec.Meeting, err error) {
	err = m.call(ctx, "openMeeting", &opened, room, meeting)
	return opened, err
}

// OpenMinutes implements [sdk.Keys].
func (m *Member) OpenMinutes(ctx context.Context, room spec.RoomID, minutes string) (opened string, err error) {
	err = m.call(ctx, "openMinutes", &opened, room, minutes)
	return opened, err
}

// Search implements [sdk.Keys].
func (m *Member) Search(ctx context.Context, query spec.SearchQuery, rooms []spec.RoomID) (found []spec.Event, err error) {
	if len(query.Text) > spec.MaxQueryBytes {
		return nil, spec.Errorf(spec.TooLarge, "the search text is longer than %d bytes", spec.MaxQueryBytes)
	}
	asked := map[string]any{"text": query.Text, "rooms": rooms, "from": query.From, "limit": math.MaxInt32}
	if !query.After.IsZero() {
		asked["after"] = query.After.UnixMilli()
	}
	if !query.Before.IsZero() {
		asked["before"] = query.Before.UnixMilli()
	}
	err = m.call(ctx, "search", &found, asked)
	return found, err
}

// Settle commits now if the room's roster has changed, which spares its next sender.
func (m *Member) Settle(ctx context.Context, room spec.RoomID) error {
	return m.call(ctx, "settle", nil, room)
}

// Forget erases what is kept of a room that has been deleted.
func (m *Member) Forget(ctx context.Context, room spec.RoomID) error {
	return m.call(ctx, "forget", nil, room)
}

// Keyholders is who can read a sealed room, by this device's own copy of its group.
type Keyholders struct {
	Epoch spec.KeyEpoch `json:"epoch"`
	// RoomNumber is the same on two devices only if they are in the same group, at the same epoch.
	RoomNumber string           `json:"room_number"`
	Providers  []string         `json:"providers"`
	Own        spec.DeviceID    `json:"own"`
	Devices    []spec.Keyholder `json:"devices"`
}

// Keyholders lists the devices that hold a sealed room's keys.
func (m *Member) Keyholders(ctx context.Context, room spec.RoomID) (holders Keyholders, err error) {
	err = m.call(ctx, "keyholders", &holders, room)
	return holders, err
}

// CountMentions counts the messages after a seq that mention the member or the room.
func (m *Member) CountMentions(ctx context.Context, room spec.RoomID, after int64) (count int64, err error) {
	err = m.call(ctx, "countMentions", &count, room, after)
	return count, err
}

// OwnDevices lists the person's devices, this one first.
func (m *Member) OwnDevices(ctx context.Context) (devices []spec.Keyholder, err error) {
	err = m.call(ctx, "ownDevices", &devices)
	return devices, err
}

// PassHistory sends what this device has read of some rooms to another of its person's, and counts the
// events. The person must have compared that device's safety number, since a server can list any device.
func (m *Member) PassHistory(ctx context.Context, to spec.DeviceID, rooms []spec.RoomID) (events int, err error) {
	err = m.call(ctx, "passHistory", &events, to, rooms)
	return events, err
}

// SetArchive says whether the device keeps what is deleted. Every room that it is in is told.
func (m *Member) SetArchive(ctx context.Context, archive bool) error {
	return m.call(ctx, "setArchive", nil, archive)
}

// IsArchive asks the store alone, so it also answers for a device that has been revoked.
func (m *Member) IsArchive(ctx context.Context) (bool, error) {
	if _, err := os.Stat(m.folder()); errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	h, err := openHost(ctx, m.client, m.folder())
	if err != nil {
		return false, err
	}
	const key = "device" // as mls/machine/device.ts writes it
	var device struct {
		Credential struct {
			Archive bool `json:"archive"`
		} `json:"credential"`
	}
	records, err := h.Get([]string{key})
	if record, ok := records[key]; ok {
		err = json.Unmarshal([]byte(record), &device)
	}
	return device.Credential.Archive, errors.Join(err, h.close())
}

// Versions returns a page of a room's events as they were said, with no edit applied, the newest first.
// Before is a seq, or 0 to start from the end. In an archive, a deleted one still has its content.
func (m *Member) Versions(ctx context.Context, room spec.RoomID, before int64) (events []spec.Event, err error) {
	err = m.call(ctx, "versions", &events, room, before, spec.MaxPageEvents)
	return events, err
}

// StoredVersions is [Member.Versions] from the store alone, for a device that has been revoked.
func (m *Member) StoredVersions(ctx context.Context, room spec.RoomID, before int64) (events []spec.Event, err error) {
	err = m.call(ctx, "storedVersions", &events, room, before, spec.MaxPageEvents)
	return events, err
}

// Erase deletes what a profile's devices have kept.
func Erase(profile string) error { return os.RemoveAll(filepath.Join(profile, Folder)) }
