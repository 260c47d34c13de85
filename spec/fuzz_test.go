package spec_test

import (
	"bytes"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

// refused reports whether there is an error, which must be one that a client can be sent.
func refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && (spec.CodeOf(err) == "" || !utf8.ValidString(err.Error())) {
		t.Fatalf("the refusal %q has no code, or is not UTF-8", err)
	}
	return err != nil
}

// readsBack checks that what a parser took is read the same once it has been written.
func readsBack[T any](t *testing.T, data []byte, parse func([]byte) (T, error)) {
	t.Helper()
	value, err := parse(data)
	if refused(t, err) {
		return
	}
	written := spec.MustEncode(value)
	if again, err := parse(written); err != nil || !bytes.Equal(spec.MustEncode(again), written) {
		t.Fatalf("%s is read back as %+v, %v", written, again, err)
	}
}

func decode[T any](data []byte) (value T, err error) {
	err = spec.Decode(data, &value)
	return value, err
}

func FuzzAnIDHasOneSpelling(f *testing.F) {
	for _, id := range []string{"r_0123456789abcdef:a.test", "r_c3_0123456789abcdef:a", "a_0123456789abcdef:a.test", "e_7_0123456789abcdef:a.test", "f_0123456789abcdef0123456789abcdef:a"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		room, person, file := spec.IsRoomID(id), spec.IsPersonID(id), spec.ArtifactID(id).Valid()
		if room && person || spec.EventID(id).Seq() != 0 && (room || person || file) {
			t.Fatal("it is of two kinds")
		}
		if (room || person || file) && (url.PathEscape(id) != id || strings.ToLower(id) != id || !spec.ValidDomain(spec.DomainOf(id))) {
			t.Fatal("it is taken, but is not plain lower-case text with a domain")
		}
		if seq := spec.EventID(id).Seq(); seq < 0 || spec.EventIDOf("a.test", seq, spec.Hash{}).Seq() != seq {
			t.Fatalf("the seq %d does not survive an ID", seq)
		}
	})
}

func FuzzAnAddressIsItsParts(f *testing.F) {
	f.Add("ann@a.test")
	f.Add("ann.b/helper-2@a.test")
	f.Fuzz(func(t *testing.T, text string) {
		address := spec.Address(text)
		if !address.Valid() {
			return
		}
		handle, home := address.Split()
		owner, id := address.Owner(), spec.ForeignIDOf("b.test", address)
		if handle+"@"+home != text || !owner.Valid() || owner.IsAgent() || (owner != address) != address.IsAgent() {
			t.Fatalf("its parts are %q and %q, and its owner %q", handle, home, owner)
		}
		if !spec.IsPersonID(string(id)) || spec.DomainOf(id) != home {
			t.Fatalf("a partner would call it %q", id)
		}
	})
}

func FuzzAHashHasOneSpelling(f *testing.F) {
	f.Add(spec.Digest(nil, nil).String())
	f.Add(strings.Repeat("A", 42) + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		var hash spec.Hash
		if hash.UnmarshalText([]byte(text)) == nil && hash.String() != text {
			t.Fatalf("it is taken for %s", hash)
		}
	})
}

func FuzzSocketFramesReadBack(f *testing.F) {
	f.Add([]byte(`{"hello": {"access_token": "t", "proof": "p", "offer": {}, "sync": true, "since": "now"}}`))
	f.Add([]byte(`{"send": {"room_id": "r", "type": "message", "key": "k", "content": {"body": "é"}}, "ping": true}`))
	f.Add([]byte(`{"ack": {"cursor": "c"}, "ack": null}`))
	f.Add([]byte(strings.Repeat("[", spec.MaxJSONDepth+1)))
	f.Fuzz(func(t *testing.T, frame []byte) {
		readsBack(t, frame, decode[spec.ClientFrame])
		readsBack(t, frame, decode[spec.ServerFrame])
	})
}

func FuzzDecodeBoundsNesting(f *testing.F) {
	f.Add([]byte(`{"a": ["[[[", {}]}`), uint8(spec.MaxJSONDepth-3))
	f.Fuzz(func(t *testing.T, inner []byte, wraps uint8) {
		data := []byte(strings.Repeat("[", int(wraps)) + string(inner) + strings.Repeat("]", int(wraps)))
		depth := 0
		for decoder := jsontext.NewDecoder(bytes.NewBuffer(data)); decoder.PeekKind() != 0; depth = max(depth, decoder.StackDepth()) {
			if _, err := decoder.ReadToken(); err != nil {
				break
			}
		}
		_, err := decode[jsontext.Value](data)
		if refused(t, err) == (jsontext.Value(data).IsValid() && depth <= spec.MaxJSONDepth) {
			t.Fatalf("at a depth of %d: %v", depth, err)
		}
	})
}

func FuzzAnEnvelopeReadsBack(f *testing.F) {
	for _, event := range loadVectors(f).Events {
		f.Add([]byte(event.Envelope))
	}
	f.Fuzz(func(t *testing.T, data []byte) { readsBack(t, data, spec.ParseEnvelope) })
}

func FuzzAMissionReadsBack(f *testing.F) {
	f.Add([]byte(`{"objective": "Reply", "allow": [{"action": "mail:read", "resource": {"thread": ["t1"]}, "max_calls": 2, "cost": 0.5}], "budget": {"spend": 1}}`))
	f.Add([]byte("\ufeff{\"bind\": [{\"from\": {\"pointr\": 1}}],\r\n}"))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Fuzz(func(t *testing.T, file []byte) {
		readsBack(t, file, spec.ParseMission)
		if _, err := spec.ParseMission(file); err != nil && strings.HasSuffix(err.Error(), " ") {
			t.Fatalf("%q does not say what is wanted", err)
		}
	})
}

func FuzzAResourceHasOneSpelling(f *testing.F) {
	f.Add([]byte(`{"to": ["\u0061@b.example"], "id": 12345678901234567890, "a": {"z": 1.50, "b": null}}`))
	f.Fuzz(func(t *testing.T, resource []byte) {
		canonical, err := spec.CanonicalResource(resource)
		if refused(t, err) {
			return
		}
		spaced := jsontext.Value(bytes.Clone(resource))
		_ = spaced.Format(jsontext.SpaceAfterColon(true), jsontext.EscapeForHTML(true))
		for _, same := range [][]byte{canonical, spaced} {
			if again, err := spec.CanonicalResource(same); len(same) <= spec.MaxResourceBytes && (err != nil || !bytes.Equal(again, canonical)) {
				t.Fatalf("%s becomes %s, %v", canonical, again, err)
			}
		}
		var before, after any
		if json.Unmarshal(resource, &before) == nil && (json.Unmarshal(canonical, &after) != nil || !reflect.DeepEqual(before, after)) {
			t.Fatalf("%s means something else", canonical)
		}
	})
}

func FuzzAPartnersHeadReadsBack(f *testing.F) {
	card, key := sampleCard()
	head := spec.PartnerHead{From: "a.test", To: card.Domain, Operation: "peer.ping", TimeMS: 1, Nonce: "n"}.Sign([]byte("{}"), key, key)
	f.Add(head.Header().Get(spec.PartnerHeader), head.Operation)
	f.Fuzz(func(t *testing.T, header, operation string) {
		got, err := spec.ParsePartnerHead(http.Header{spec.PartnerHeader: {header}}, operation, 0)
		if refused(t, err) {
			return
		}
		if again, err := spec.ParsePartnerHead(got.Header(), operation, 0); err != nil || !bytes.Equal(again.Preimage(), got.Preimage()) {
			t.Fatalf("%+v is read back as %+v, %v", got, again, err)
		}
		if bytes.Count(got.Preimage(), []byte("\n")) != bytes.Count(head.Preimage(), []byte("\n")) {
			t.Fatalf("a field adds a line to %q", got.Preimage())
		}
		if got.Verify([][]byte{card.FederationKey}) == nil && !bytes.Equal(got.Preimage(), head.Preimage()) {
			t.Fatalf("the signature also covers %+v", got)
		}
	})
}

func FuzzAPeerFileSaysOnlyWhatWasSigned(f *testing.F) {
	card, key := sampleCard()
	f.Add("> "+strings.ReplaceAll(card.File(key), "\n", "\r\n> "), card.Endpoint, card.IncidentContact)
	f.Fuzz(func(t *testing.T, file, endpoint, contact string) {
		if got, err := spec.ParsePeerFile(file); !refused(t, err) && !reflect.DeepEqual(got, card) {
			t.Fatalf("nobody signed %+v", got)
		}
		changed := card
		changed.Endpoint, changed.IncidentContact = strings.ToValidUTF8(endpoint, ""), strings.ToValidUTF8(contact, "")
		got, err := spec.ParsePeerFile(changed.File(key))
		if refused(t, err) {
			return
		}
		target, err := url.Parse(got.Endpoint + spec.PartnerPath)
		if err != nil || target.Scheme != "https" || target.User != nil || target.Path != spec.PartnerPath || !reflect.DeepEqual(got, changed) {
			t.Fatalf("%+v is taken, and its calls go to %v", got, target)
		}
	})
}
