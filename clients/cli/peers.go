package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"parley/spec"
)

var peerCommands = command{use: "peer", short: "Link this domain with a partner's", subcommands: append([]command{
	{
		use: "export", short: "Write the file with which a partner adds this domain", run: exportPeer,
		long:  "Send the file any way you like. Give its fingerprint another way, such as by phone.",
		flags: []flag{{"out", "write it to `FILE`"}, {"days", "have it expire after `N` days (default 365)"}},
	},
	{
		use: "add FILE", short: "Link with a partner, or renew or re-key a link; needs approval", run: addPeer,
		long:    "Both sides must add the other's file. Adding again keeps the link's classes and re-proof, unless you give them.",
		example: "  parley peer add partner.peer --fingerprint 7k2m-x9qe-04hd-t5vw-c8ra-n3bj",
		flags: []flag{
			{"fingerprint", "the `FINGERPRINT` that the partner's administrator gave you"},
			{"class", "share only rooms of class `c1|c2|c3`; can be repeated"},
			{"reproof", "have its people also prove a passkey to this domain"},
			{"no-reproof", "undo --reproof"},
		},
	},
	{use: "list", short: "List the links, with their backlogs and warnings", run: func(s *session) error {
		all, err := call(s, spec.ListPeers, spec.Empty{})
		return list(s, each(all.Peers, err), "DOMAIN,STATE,CLASSES,EXPIRES,WAITING,WARNINGS", func(p *spec.Peer) row {
			return row{p.Domain, p.State, join(p.Classes), p.ExpiresAt, p.Traffic.EventsWaiting + p.Traffic.SubmissionsWaiting, strings.Join(p.Warnings, " ")}
		})
	}},
	{use: "show DOMAIN", short: "Describe a link, its last error, and what is shared over it", run: onPeer(spec.GetPeer)},
	{use: "test DOMAIN", short: "Call a partner, and have it call back", run: testPeer},
	{use: "retry DOMAIN", short: "Deliver what waits for a partner, now", run: onPeer(spec.RetryPeer)},
	{use: "suspend DOMAIN", short: "Stop all traffic with a partner, at once", run: onPeer(spec.SuspendPeer)},
	{use: "resume DOMAIN", short: "Undo a suspension; needs approval", run: onPeer(spec.ResumePeer)},
	{use: "remove DOMAIN", short: "End a link; needs approval", run: onPeer(spec.RemovePeer)},
	{
		use: "rotate-key", short: "Replace this domain's federation key, and tell the partners", run: rotateKey,
		flags: []flag{{"overlap", "have partners take the old key for `DURATION` more; 0s if it may be stolen (default 1h)"}},
	},
}, peerGuestCommands...)}

func exportPeer(s *session) (err error) {
	var asked spec.PeerExport
	if s.has("days") {
		if asked.Days, err = strconv.Atoi(s.value("days")); err != nil || asked.Days < 1 || asked.Days > spec.MaxPeerDays {
			return Usagef("--days is a whole number, from 1 to %d", spec.MaxPeerDays)
		}
	}
	if err := s.require("out"); err != nil {
		return err
	}
	file, err := call(s, spec.ExportPeerFile, body(asked))
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.value("out"), []byte(file.File), 0o644); err != nil { //nolint:gosec // It holds only public keys.
		return err
	}
	return s.describe(file, row{"Domain", file.Domain}, row{"Gateway", file.Endpoint}, row{"Classes", join(file.Classes)},
		row{"Expires", file.ExpiresAt}, row{"Send the file", s.value("out")}, row{"Fingerprint", file.Fingerprint})
}

func addPeer(s *session) (err error) {
	asked := spec.NewPeer{Fingerprint: s.value("fingerprint"), Classes: s.classes()}
	switch {
	case asked.Fingerprint == "":
		return Usagef("--fingerprint is missing; get it from the partner's administrator, by another way than the file")
	case s.has("reproof") && s.has("no-reproof"):
		return Usagef("--reproof does not go with --no-reproof")
	case s.has("reproof") || s.has("no-reproof"):
		asked.Reproof = new(s.has("reproof"))
	}

	if asked.File, err = s.readPeerFile(s.value("FILE")); err != nil {
		return err
	}
	return s.describePeer(call(s, spec.AddPeer, body(asked)))
}

// readPeerFile refuses what is not one, so that no other file is sent by mistake.
func (s *session) readPeerFile(path string) (string, error) {
	text, err := s.readTextFile(path, spec.MaxPeerFileBytes)
	if err != nil {
		return "", err
	}
	if _, err := spec.ParsePeerFile(text); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func onPeer(endpoint spec.Endpoint[spec.OfPeer, spec.Peer]) func(*session) error {
	return func(s *session) error {
		return s.describePeer(call(s, endpoint, spec.OfPeer{Domain: s.value("DOMAIN")}))
	}
}

func (s *session) describePeer(p spec.Peer, err error) error {
	if err != nil {
		return s.unchanged(err)
	}
	t := p.Traffic
	fields := []row{
		{"Domain", p.Domain}, {"State", p.State}, {"Gateway", p.Endpoint}, {"Fingerprint", p.Fingerprint}, {"Classes", join(p.Classes)},
		{"Re-proof", when(p.Reproof, "required")}, {"Expires", p.ExpiresAt},
		{"Incident contact", p.IncidentContact}, {"Revocation contact", p.RevocationContact},
		{"Waiting", fmt.Sprintf("%d events, %d submissions", t.EventsWaiting, t.SubmissionsWaiting)}, {"Waiting since", t.OldestWaiting},
		{"Last success", t.LastSuccess}, {"Last error", t.LastError}, {"Last error at", t.LastErrorAt},
		{"Guests", t.Guests}, {"Shared rooms", t.SharedRooms},
	}
	for _, room := range t.Rooms {
		fields = append(fields, row{"", inventoryLine(&room)})
	}
	for _, warning := range p.Warnings {
		fields = append(fields, row{"Warning", warning})
	}
	return s.describe(p, fields...)
}

func testPeer(s *session) error {
	test, err := call(s, spec.TestPeer, spec.OfPeer{Domain: s.value("DOMAIN")})
	if err != nil {
		return err
	}
	outcome := func(leg spec.PeerLeg) string {
		return cmp.Or(when(leg.OK, fmt.Sprintf("ok, %d ms", leg.RoundTripMS)), "failed: "+leg.Error)
	}
	err = s.describe(test, row{"To the partner", outcome(test.Outbound)}, row{"From the partner", outcome(test.Inbound)}, row{"It allows", join(test.PartnerClasses)})
	if !test.Outbound.OK || !test.Inbound.OK {
		return errors.New("the link does not work in both directions")
	}
	return err
}

func rotateKey(s *session) error {
	overlap, err := time.ParseDuration(cmp.Or(s.value("overlap"), "1h"))
	if err != nil || overlap < 0 || overlap > spec.MaxKeyOverlap {
		return Usagef("--overlap is a duration such as 30m, from 0s to %.0fh", spec.MaxKeyOverlap.Hours())
	}
	all, err := call(s, spec.RotateKey, body(spec.Rotation{OverlapSeconds: int64(overlap.Seconds())}))
	if err != nil {
		return err
	}
	var pending []string
	for _, peer := range all.Peers {
		if peer.KeyPending {
			pending = append(pending, peer.Domain)
		}
	}
	return s.describe(all, row{"New fingerprint", all.Fingerprint}, row{"Still to be told", join(pending)})
}
