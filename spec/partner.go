package spec

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// PartnerPath, and then an operation's name, is where a gateway takes its POSTs.
const PartnerPath = "/partner/v1/"

// Limits of calls between domains.
const (
	MaxPartnerBytes = 16 << 20 // a request or an answer
	MaxPartnerSkew  = ProofMaxAge
	PartnerTimeout  = time.Minute
	// MaxPartnerSignatures is how many of its federation keys a domain signs with,
	// for a partner that has not acknowledged the newest.
	MaxPartnerSignatures = 4
)

// FederationKey signs a domain's peer file, and its requests and answers to partners.
const FederationKey KeyPurpose = "federation"

// PartnerOperation is one call between domains. In and Out travel as JSON.
type PartnerOperation[In, Out any] struct{ Name string }

var partnerWord = Pattern(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Valid reports whether the name fits a path and a line of a preimage.
func (o PartnerOperation[In, Out]) Valid() bool { return partnerWord().MatchString(o.Name) }

// PartnerHead is what a domain signs for a request or an answer. It stands for
// the body, so a stranger is turned away before any of that is read.
type PartnerHead struct {
	From, To  string
	Operation string
	TimeMS    int64
	Nonce     string // an answer has its request's
	Status    int    // of an answer; 0 in a request

	Length     int64
	Digest     Hash
	Signatures [][]byte
}

// NewPartnerRequest returns the head of a request, which is still to be signed.
func NewPartnerRequest(from, to, operation string, now time.Time) PartnerHead {
	return PartnerHead{From: from, To: to, Operation: operation, TimeMS: now.UnixMilli(), Nonce: RandomName() + RandomName()}
}

// Answer returns the head of a domain's answer to the request, which is still to be signed.
func (h PartnerHead) Answer(from string, status int, now time.Time) PartnerHead {
	return PartnerHead{From: from, To: h.From, Operation: h.Operation, TimeMS: now.UnixMilli(), Nonce: h.Nonce, Status: status}
}

// Answers reports whether the head is of the answer to request.
func (h PartnerHead) Answers(request PartnerHead) bool {
	return h.Status != 0 && h.From == request.To && h.To == request.From && h.Operation == request.Operation && h.Nonce == request.Nonce
}

// Preimage returns the exact bytes that are signed.
func (h PartnerHead) Preimage() []byte {
	return fmt.Appendf(nil, "parley/partner/v1\n%s\n%s\n%s\n%d\n%s\n%d\n%d\n%s\n", h.From, h.To, h.Operation, h.TimeMS, h.Nonce, h.Status, h.Length, h.Digest)
}

// Sign returns the head, bound to body and signed with each key.
func (h PartnerHead) Sign(body []byte, keys ...ed25519.PrivateKey) PartnerHead {
	h.Length, h.Digest = int64(len(body)), sha256.Sum256(body)
	h.Signatures = SignWithEach(keys, h.Preimage())
	return h
}

// Verify refuses a head that none of the sender's federation keys signed.
func (h PartnerHead) Verify(keys [][]byte) error {
	if !SignedByAny(keys, h.Preimage(), h.Signatures) {
		return Errorf(BadSignature, "the signature is not by the key that is on file for %s; exchange peer files again", h.From)
	}
	return nil
}

// Oversized refuses a head whose body is past the limit.
func (h PartnerHead) Oversized() error {
	if h.Length > MaxPartnerBytes {
		return Errorf(TooLarge, "the body has %d bytes, and the limit is %d", h.Length, MaxPartnerBytes)
	}
	return nil
}

// ReadBody returns the body that a verified head stands for, and refuses any other.
func (h PartnerHead) ReadBody(from io.Reader) ([]byte, error) {
	if err := h.Oversized(); err != nil {
		return nil, err
	}
	body := make([]byte, h.Length+1)
	n, err := io.ReadFull(from, body)
	if err != nil && int64(n) < h.Length {
		return nil, Errorf(Unavailable, "the body ended after %d of its %d bytes", n, h.Length)
	}
	if sha256.Sum256(body[:n]) != h.Digest {
		return nil, Errorf(BadSignature, "the body is not the one that %s signed", h.From)
	}
	return body[:n], nil
}

// SignWithEach returns each key's signature of message.
func SignWithEach(keys []ed25519.PrivateKey, message []byte) (signatures [][]byte) {
	for _, key := range keys {
		signatures = append(signatures, ed25519.Sign(key, message))
	}
	return signatures
}

// SignedByAny reports whether one of the first few signatures is by one of the Ed25519 keys.
func SignedByAny(keys [][]byte, message []byte, signatures [][]byte) bool {
	for _, key := range keys {
		for _, signature := range signatures[:min(len(signatures), MaxPartnerSignatures)] {
			if len(key) == ed25519.PublicKeySize && ed25519.Verify(key, message, signature) {
				return true
			}
		}
	}
	return false
}

// PartnerHeader carries a [PartnerHead], but for its operation and status, which HTTP does.
const PartnerHeader = "Parley-Partner"

// Header returns the HTTP headers of a message with this head.
func (h PartnerHead) Header() http.Header {
	text := fmt.Appendf(nil, "%s %s %d %s %d %s", h.From, h.To, h.TimeMS, h.Nonce, h.Length, h.Digest)
	for _, signature := range h.Signatures {
		text = hashEncoding.AppendEncode(append(text, ' '), signature)
	}
	return http.Header{PartnerHeader: {string(text)}, "Content-Type": {"application/json"}}
}

// ParsePartnerHead undoes [PartnerHead.Header]. It verifies nothing.
func ParsePartnerHead(header http.Header, operation string, status int) (PartnerHead, error) {
	const signaturesAt = 6
	malformed := Errorf(BadSignature, "the %s header is missing or malformed", PartnerHeader)
	words := strings.SplitN(strings.Join(header.Values(PartnerHeader), ","), " ", signaturesAt+MaxPartnerSignatures)
	if len(words) <= signaturesAt {
		return PartnerHead{}, malformed
	}
	timeMS, timeErr := strconv.ParseUint(words[2], 10, 53)
	length, lengthErr := strconv.ParseUint(words[4], 10, 53)
	h := PartnerHead{From: words[0], To: words[1], Operation: operation, TimeMS: int64(timeMS), Nonce: words[3], Status: status, Length: int64(length)}
	err := cmp.Or(timeErr, lengthErr, h.Digest.UnmarshalText([]byte(words[5])))
	for _, word := range words[signaturesAt:] {
		signature, signatureErr := hashEncoding.DecodeString(word)
		h.Signatures, err = append(h.Signatures, signature), cmp.Or(err, signatureErr)
	}
	if err != nil || !ValidDomain(h.From) || !ValidDomain(h.To) || !partnerWord().MatchString(operation) || !partnerWord().MatchString(h.Nonce) {
		return PartnerHead{}, malformed
	}
	return h, nil
}

// Ping asks whether a partner hears us and, with CallBack, whether we hear them.
type Ping struct {
	CallBack bool `json:"call_back"`
}

// Pong is a partner's answer to a [Ping].
type Pong struct {
	Classes  []Class `json:"classes"` // that it allows with us
	CallBack PeerLeg `json:"call_back,omitzero"`
}

// KeyRotation replaces a domain's federation key at a partner, and nothing else.
type KeyRotation struct {
	// File is the domain's peer file, which the new key signs.
	File string `json:"file"`
	// OverlapSeconds is how long the old key still verifies.
	OverlapSeconds int64 `json:"overlap_seconds"`
	// Endorsements are the signatures of the preimage by the earlier keys.
	Endorsements [][]byte `json:"endorsements"`
}

// Preimage returns the exact bytes that an old key endorses.
func (r KeyRotation) Preimage() []byte {
	return fmt.Appendf(nil, "parley/key-rotation/v1\n%d\n%s", r.OverlapSeconds, r.File)
}

// The operations that keep up a link.
var (
	PingPartner      = PartnerOperation[Ping, Pong]{"peer.ping"}
	RotatePartnerKey = PartnerOperation[KeyRotation, Empty]{"peer.rotate"}
)

// Allowlist is all that a gateway knows.
type Allowlist struct {
	Demo bool                `json:"demo"`
	Keys map[string][][]byte `json:"keys" doc:"By domain, the federation keys that verify now."`
}

// TurnedAway is a request that a gateway refused, and did not pass on.
type TurnedAway struct {
	Code      Code   `json:"code" enum:"unknown_peer,bad_signature,rate_limited"`
	Domain    string `json:"domain" maxLength:"253" doc:"That it claimed to be from."`
	Operation string `json:"operation" maxLength:"64"`
	Address   string `json:"address" maxLength:"100"`
	Skipped   int64  `json:"skipped" minimum:"0" doc:"Others since the last report."`
}

// PassOnPath, and then an operation's name, is where a gateway POSTs a partner's
// request. The answer is for the partner, who is to get the status in AnswerStatusHeader.
const (
	PassOnPath         = WorkloadPath + "partner/calls/"
	AnswerStatusHeader = "Parley-Status"
)

// The endpoints of the partner gateway.
var (
	GetAllowlist     = Endpoint[Empty, Allowlist]{http.MethodGet, WorkloadPath + "partner/allowlist", "getAllowlist", "List the partners' federation keys", AuthWorkload}
	ReportTurnedAway = Endpoint[WithBody[TurnedAway], Empty]{http.MethodPost, WorkloadPath + "partner/refusals", "reportTurnedAway", "Audit a request that the gateway refused", AuthWorkload}
)
