// Package federation shares rooms with partners, and moves rooms between them.
//
// A room has one owner, which sequences it. The owner relays to each partner what
// that partner's members may see, and the partner forwards what they submit.
// Both directions are driven by what is stored, never by what was just sent, so a
// restart or a lost request costs only a repeat.
package federation

import (
	"context"
	_ "embed"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"parley/authority"
	"parley/federation/peers"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/identity/links"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/longpoll"
	"parley/internal/store"
	"parley/mailbox"
	"parley/roomserver"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of shared rooms.
var Schema = store.Migration{Name: "federation/1", SQL: schema}

// Parts is what federation is built on.
type Parts struct {
	Ledger    *ledger.Ledger
	Directory *identity.Directory
	Approvals *approval.Service
	Links     *links.Service
	Rooms     *roomserver.Service
	Grants    *authority.Service
	Mailbox   *mailbox.Service
	Peers     *peers.Service
}

// Service is one domain's side of its shared rooms.
type Service struct {
	Parts
	db       *store.DB
	domain   string
	keyring  spec.Keyring
	signer   spec.Signer
	sealer   *keys.Opaque
	subjects []byte

	visits     *ledger.Cache[map[spec.PersonID]spec.Grant]
	introduced *ledger.Cache[bool]
	hostKeys   *ledger.Cache[spec.HarnessID]
	vouched    *lru.Cache[vouch, *identity.Caller]
	proved     *lru.Cache[spec.HarnessID, struct{}]
	handed     *lru.Cache[spec.Hash, spec.Sender]
	counted    *lru.Cache[spec.PersonID, backlog]

	// lastQueued is the position of the latest row of the outbox. Only the sequencer's goroutine touches it.
	lastQueued int64

	sieve   store.Gatherer[[]byte, sifted]
	waiters waiters
	changes longpoll.Waiters // by room

	mu      sync.Mutex
	links   map[string]*link
	sharers map[spec.RoomID][]*link
	start   func(*link) // nil unless the service runs

	backingUp bool
}

// New returns a service that serves partners. It sends nothing until [Service.Run].
func New(parts Parts, key *keys.Domain) *Service {
	l := parts.Ledger
	s := &Service{
		Parts: parts, db: l.DB(), domain: l.Domain().Name,
		keyring: key.Keyring(), signer: key.Signer(spec.ReceiptKey), sealer: key.Opaque(keys.Outbox, ""), subjects: key.Secret(keys.Subjects),
		visits: ledger.NewCache[map[spec.PersonID]spec.Grant](l), introduced: ledger.NewCache[bool](l), hostKeys: ledger.NewCache[spec.HarnessID](l),
		links: map[string]*link{}, sharers: map[spec.RoomID][]*link{},
	}
	s.vouched, _ = lru.New[vouch, *identity.Caller](10_000) // Fails only for a size below 1.
	s.proved, _ = lru.New[spec.HarnessID, struct{}](10_000)
	s.handed, _ = lru.New[spec.Hash, spec.Sender](4 * spec.MaxRelayedEvents)
	s.counted, _ = lru.New[spec.PersonID, backlog](1000)
	s.Rooms.Federation = s
	s.Rooms.Extend(spec.MemberInvite, s.invite)
	s.Rooms.Extend(spec.MemberJoin, s.welcome)
	s.Peers.OnRemove, s.Peers.Traffic, s.Peers.Retry = s.disconnect, s.traffic, func(domain string) { s.link(domain).retryNow() }
	peers.Serve(s.Peers, spec.RelayRooms, s.takeRelay)
	peers.Serve(s.Peers, spec.ForwardSends, s.takeForward)
	peers.Serve(s.Peers, spec.Enquire, s.answerEnquiry)
	peers.Serve(s.Peers, spec.OfferRoom, s.takeOffer)
	peers.Serve(s.Peers, spec.Reckon, s.answerReckoning)
	l.Observe(s.observe)
	s.db.Cluster.Hear(settledTopic, s.hearSettled)
	return s
}

// Run delivers to each partner, apart from all others, until ctx ends.
func (s *Service) Run(ctx context.Context) (more bool, err error) {
	known, err := s.Peers.All(ctx)
	if err != nil {
		return false, err
	}
	for _, peer := range known {
		s.link(peer.Domain)
		s.link(s.domain) // For what was queued for a room that has since moved here.
	}
	var running sync.WaitGroup
	s.mu.Lock()
	s.start = func(l *link) {
		running.Go(func() { l.relaying.run(ctx, l.relay) })
		running.Go(func() { l.forwarding.run(ctx, l.forward) })
	}
	for _, l := range s.links {
		s.start(l)
	}
	s.mu.Unlock()
	<-ctx.Done()
	s.mu.Lock()
	s.start = nil
	s.mu.Unlock()
	running.Wait()
	return false, nil
}

func (s *Service) link(domain string) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lockedLink(domain)
}

func (s *Service) lockedLink(domain string) *link {
	l := s.links[domain]
	if l == nil {
		l = newLink(s, domain)
		if s.links[domain] = l; s.start != nil {
			s.start(l)
		}
	}
	return l
}

// sharesChanged is what [ledger.Tx.Changed] names, before a peer and a room, when the two may be new to each other.
const sharesChanged = "shares:"

// observe wakes whichever links a commit has given work.
func (s *Service) observe(commit ledger.Commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.links) == 0 && len(commit.Changed) == 0 {
		return
	}
	if commit.Elsewhere {
		s.backUp()
	}
	var last spec.RoomID
	for _, entry := range commit.Entries {
		if commit.Elsewhere {
			s.changes.Wake(string(entry.RoomID))
		} else if host := entry.Record.Details[roomserver.QueuedFor]; host != "" {
			s.lockedLink(host).forwarding.wake()
		} else if entry.Room != 0 && entry.RoomID != last {
			last = entry.RoomID
			s.touch(last)
		}
	}
	for _, id := range commit.Changed {
		if shared, ok := strings.CutPrefix(id, sharesChanged); ok {
			peer, room, _ := strings.Cut(shared, " ")
			s.lockedLink(peer).touch(spec.RoomID(room))
		} else if peer, ok := strings.CutPrefix(id, peers.ChangedID("")); ok {
			s.lockedLink(peer).retryNow()
		} else if strings.HasPrefix(id, "r_") {
			s.touch(spec.RoomID(id))
		}
	}
	for _, l := range s.links {
		if commit.Foreign {
			l.rescan()
		}
		if commit.Foreign || len(commit.Changed) > 0 { // A revocation, an answer or a move may be among them.
			l.errands.Store(true)
			l.forwarding.nudge()
		}
	}
}

func (s *Service) touch(room spec.RoomID) {
	s.changes.Wake(string(room))
	for _, l := range s.sharers[room] {
		l.touch(room)
	}
}

// keysOf returns a domain's keys, or none if it was never a partner.
func (s *Service) keysOf(ctx context.Context, domain string) (spec.Keyring, error) {
	if domain == s.domain {
		return s.keyring, nil
	}
	return s.Peers.KeysOf(ctx, domain)
}

// keyBook is keysOf for the length of one request.
func (s *Service) keyBook(ctx context.Context) func(domain string) (spec.Keyring, error) {
	book := map[string]spec.Keyring{}
	return func(domain string) (ring spec.Keyring, err error) {
		ring, known := book[domain]
		if !known && spec.ValidDomain(domain) {
			if ring, err = s.keysOf(ctx, domain); err == nil {
				book[domain] = ring
			}
		}
		return ring, err
	}
}
