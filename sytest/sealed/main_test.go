package sealed_test

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"parley/clients/sdk"
	"parley/mls/member"
	"parley/spec"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// device is a profile's member, in the test's own process.
type device struct {
	*sdk.Client
	raw     *sdk.Client // sees and sends what the server does
	keys    *member.Member
	profile string
}

func deviceOf(t testing.TB, client *sdk.Client, profile string) *device {
	keys := member.New(client, "")
	t.Cleanup(func() { _ = keys.Close() })
	return &device{Client: client.WithKeys(keys), raw: client, keys: keys, profile: profile}
}

func open(t testing.TB, s *rig.Server, profile string) *device {
	t.Helper()
	return deviceOf(t, s.MustClient(t, profile), profile)
}

// enrol gives a person one more device, as "parley login" does.
func enrol(t testing.TB, s *rig.Server, person string) *device {
	t.Helper()
	client, profile := s.MustEnrol(t, person), person+"-"+spec.RandomName()
	must(t, client.Save(s.Profile(profile)))
	must(t, s.MustSoftkey(t, person).Save(s.Profile(profile)+"/authenticator.json"))
	must(t, member.Enrol(t.Context(), client, ""))
	return deviceOf(t, client, profile)
}

func (d *device) createRoom(t testing.TB, others ...*device) spec.RoomID {
	t.Helper()
	asked := spec.NewRoom{Key: sdk.NewKey(), Name: spec.RandomName(), Class: spec.Sealed}
	room := rig.MustCall(t, d.Client, spec.CreateRoom, &spec.WithBody[spec.NewRoom]{Body: asked}).RoomID
	for _, other := range others {
		d.change(t, room, spec.MemberAdd, other)
	}
	return room
}

func (d *device) change(t testing.TB, room spec.RoomID, how spec.EventType, subject *device) spec.Receipt {
	t.Helper()
	return rig.MustSubmit(t, d.Client, room, sdk.NewSubmission(how, spec.Refs{Subject: subject.Identity().Person}, nil))
}

// say returns once the message is in the room, however slow a partner is.
func (d *device) say(t testing.TB, room spec.RoomID, text string) (receipt spec.Receipt) {
	t.Helper()
	message := sdk.Message(text)
	rig.Eventually(t, "the message has landed", func() bool {
		receipt = rig.MustSubmit(t, d.Client, room, message)
		return receipt.State != spec.Forwarding
	})
	return receipt
}

// textsOf returns each message's text, or why it has none.
func textsOf(events []spec.Event) (texts []string) {
	for _, event := range events {
		if event.Type == spec.Message {
			texts = append(texts, event.Body()+string(event.Unreadable))
		}
	}
	return texts
}

// mustRead waits for a room's last message, which may be on its way from another domain, and checks them all.
func (d *device) mustRead(t testing.TB, room spec.RoomID, want ...string) {
	t.Helper()
	var got []string
	rig.Eventually(t, d.profile+" has the room's messages", func() bool {
		got = textsOf(rig.MustHistory(t, d.Client, room))
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		t.Fatalf("%s reads %q, want %q", d.profile, got, want)
	}
}

func (d *device) keyholders(t testing.TB, room spec.RoomID) member.Keyholders {
	t.Helper()
	holders, err := d.keys.Keyholders(t.Context(), room)
	must(t, err)
	return holders
}

func (d *device) id(t testing.TB) spec.DeviceID {
	t.Helper()
	return rig.MustCall(t, d.raw, spec.GetStock, nil).Device
}

func contentOf[T any](t testing.TB, event spec.Event) (content T) {
	t.Helper()
	must(t, json.Unmarshal(event.Content, &content))
	return content
}

func lastOf(t testing.TB, client *sdk.Client, room spec.RoomID, eventType spec.EventType) spec.Event {
	t.Helper()
	for _, event := range slices.Backward(rig.MustHistory(t, client, room)) {
		if event.Type == eventType {
			return event
		}
	}
	t.Fatalf("the room has no %s", eventType)
	return spec.Event{}
}

func expectWords(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in:\n%s", word, text)
		}
	}
}

func expectRefusal(t testing.TB, result rig.Result, words ...string) {
	t.Helper()
	if result.Code != 1 {
		t.Errorf("the command exited with %d, want a refusal: %+v", result.Code, result)
	}
	expectWords(t, result.Stderr, words...)
}

// lyingServer answers some of a client's requests in its server's place. Nil passes a request on.
type lyingServer func(r *http.Request) []byte

func (lie lyingServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if answer := lie(r); answer != nil {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(answer))}, nil
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (d *device) behind(t testing.TB, lie lyingServer) *device {
	return deviceOf(t, d.raw.With(sdk.Options{HTTP: &http.Client{Transport: lie}}), d.profile)
}
