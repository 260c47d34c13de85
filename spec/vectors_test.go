package spec_test

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

// The vectors are frozen. If a change breaks them, it breaks every stored log.
type vectors struct {
	Seed    []byte
	Keys    spec.Keyring
	Room    spec.RoomID
	Address spec.Address
	Member  spec.MemberID
	Events  []struct {
		Key, Payload, Envelope     string
		Salt                       []byte
		Digest, EnvelopeHash, Link spec.Hash
		EventID                    spec.EventID
	}
	Head      spec.RoomHead
	Preimage  string
	Signature []byte
	Record    string
	AuditLeaf string
}

func loadVectors(t testing.TB) (v vectors) {
	t.Helper()
	data, err := os.ReadFile("vectors.json")
	if err == nil {
		err = json.Unmarshal(data, &v, json.MatchCaseInsensitiveNames(true), json.RejectUnknownMembers(true))
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestSigningVectors(t *testing.T) {
	v := loadVectors(t)
	same := func(what string, equal bool) {
		t.Helper()
		if !equal {
			t.Errorf("%s differs from its vector", what)
		}
	}
	var link spec.Hash
	for i, event := range v.Events {
		seq := int64(i + 1)
		link = spec.Link(link, seq, event.EnvelopeHash)
		envelope, err := spec.ParseEnvelope([]byte(event.Envelope))
		same("the envelope", err == nil && string(spec.MustEncode(envelope)) == event.Envelope)
		same("the digest", spec.Digest(event.Salt, []byte(event.Payload)) == event.Digest)
		same("the envelope's hash", spec.EnvelopeHash([]byte(event.Envelope)) == event.EnvelopeHash)
		same("the link", link == event.Link)
		same("the event ID", spec.EventIDOf("example.com", seq, link) == event.EventID && event.EventID.Seq() == seq)
	}
	same("the member ID", spec.MemberIDOf(v.Room, v.Address) == v.Member)
	same("the preimage", string(v.Head.Preimage()) == v.Preimage)
	same("the signature", bytes.Equal(ed25519.Sign(ed25519.NewKeyFromSeed(v.Seed), v.Head.Preimage()), v.Signature))
	same("the audit leaf", string(spec.AuditLeaf(7, []byte(v.Record), []byte(v.Events[0].Envelope))) == v.AuditLeaf)
}

func TestAReceiptVerifiesOnlyAsItWasSigned(t *testing.T) {
	for name, alter := range map[string]func(*spec.Receipt, *spec.Submission, spec.Keyring){
		"":          func(*spec.Receipt, *spec.Submission, spec.Keyring) {},
		"content":   func(_ *spec.Receipt, s *spec.Submission, _ spec.Keyring) { s.Content = []byte(`{"body":"no"}`) },
		"key":       func(_ *spec.Receipt, s *spec.Submission, _ spec.Keyring) { s.Key = "other" },
		"thread":    func(r *spec.Receipt, s *spec.Submission, _ spec.Keyring) { s.Thread = r.EventID },
		"seq":       func(r *spec.Receipt, _ *spec.Submission, _ spec.Keyring) { r.Seq++ },
		"state":     func(r *spec.Receipt, _ *spec.Submission, _ spec.Keyring) { r.State = spec.AcceptedDurable },
		"following": func(r *spec.Receipt, _ *spec.Submission, _ spec.Keyring) { r.Following = nil },
		"purpose":   func(_ *spec.Receipt, _ *spec.Submission, keys spec.Keyring) { keys[0].Purpose = spec.AuditKey },
		"salt's end": func(r *spec.Receipt, s *spec.Submission, _ spec.Keyring) {
			r.Salt, s.Content = append(r.Salt, s.Content[0]), s.Content[1:]
		},
	} {
		v := loadVectors(t)
		first := v.Events[0]
		sent := spec.Submission{Type: spec.Message, Key: first.Key, Content: []byte(first.Payload)}
		receipt := spec.Receipt{
			EventID: first.EventID, RoomID: v.Room, Seq: 1, State: spec.AcceptedLocal, Envelope: []byte(first.Envelope), Salt: first.Salt,
			Following: []spec.Hash{v.Events[1].EnvelopeHash, v.Events[2].EnvelopeHash}, Signature: v.Signature,
		}
		alter(&receipt, &sent, v.Keys)
		if err := receipt.Verify(v.Keys, v.Room, sent); (err == nil) != (name == "") {
			t.Errorf("with %q altered: %v", name, err)
		}
	}
}

func TestAChainShowsWhatWasAlteredOrLeftOut(t *testing.T) {
	for name, c := range map[string]struct {
		valid bool
		alter func(*spec.ChainPage)
	}{
		"whole":  {true, func(*spec.ChainPage) {}},
		"erased": {true, func(p *spec.ChainPage) { p.Entries[1].Payload, p.Entries[1].Salt = nil, nil }},
		"only a hash": {true, func(p *spec.ChainPage) {
			p.Entries[1] = spec.ChainEntry{Seq: 2, EnvelopeHash: p.Entries[1].EnvelopeHash}
		}},
		"left out":       {false, func(p *spec.ChainPage) { p.Entries = slices.Delete(p.Entries, 1, 2) }},
		"cut short":      {false, func(p *spec.ChainPage) { p.Entries = p.Entries[:2] }},
		"other text":     {false, func(p *spec.ChainPage) { p.Entries[1].Payload = []byte(`{"body":"no"}`) }},
		"other envelope": {false, func(p *spec.ChainPage) { p.Entries[1].Envelope = p.Entries[0].Envelope }},
		"unsigned":       {false, func(p *spec.ChainPage) { p.Signature = nil }},
	} {
		v := loadVectors(t)
		page := spec.ChainPage{Head: v.Head, Signature: v.Signature}
		for i, e := range v.Events {
			page.Entries = append(page.Entries, spec.ChainEntry{
				Seq: int64(i + 1), EnvelopeHash: e.EnvelopeHash, Envelope: []byte(e.Envelope), Salt: e.Salt, Payload: []byte(e.Payload),
			})
		}
		c.alter(&page)
		if err := page.Verify(v.Keys, v.Room); (err == nil) != c.valid {
			t.Errorf("%s: %v", name, err)
		}
	}
}
