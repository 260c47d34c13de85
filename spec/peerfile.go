package spec

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
)

// Limits of peer files.
const (
	MaxPeerFileBytes = 256 << 10 // with the e-mail around it
	MaxContactRunes  = 200
	MaxPeerDays      = 1095
	MaxKeyOverlap    = 7 * 24 * time.Hour
	maxCardKeys      = 16
)

// What every peer file of this version says of its domain.
const (
	// PeerAssurance means that people sign in with passkeys, and each harness has its own key.
	PeerAssurance = "passkey-dpop"
	PeerAlgorithm = "ed25519-sha256"
)

// PeerCard is what a domain says of itself in its peer file.
type PeerCard struct {
	Domain            string    `json:"domain"`
	Endpoint          string    `json:"endpoint" doc:"The origin of its partner gateway."`
	FederationKey     []byte    `json:"federation_key"`
	Keys              Keyring   `json:"keys" doc:"Its receipt and approval keys."`
	Classes           []Class   `json:"classes" doc:"The data classes that it offers to share."`
	IncidentContact   string    `json:"incident_contact"`
	RevocationContact string    `json:"revocation_contact"`
	IssuedAt          time.Time `json:"issued_at"`
	ExpiresAt         time.Time `json:"expires_at"`
	Demo              bool      `json:"demo"`
	Assurance         string    `json:"assurance"`
	Algorithms        []string  `json:"algorithms"`
	NonTransitive     bool      `json:"non_transitive" doc:"It passes on nobody's trust."`
}

const (
	cardTag          = "parley/peer-card/v1\n"
	fingerprintBytes = 15
)

// File returns the card as signed text, which is safe to send by e-mail.
func (c *PeerCard) File(federationKey ed25519.PrivateKey) string {
	card := MustEncode(c)
	signed := append(ed25519.Sign(federationKey, append([]byte(cardTag), card...)), card...)
	return "-----BEGIN PARLEY PEER-----\n" + inGroups(base64.RawStdEncoding.EncodeToString(signed), 64, "\n") + "\n-----END PARLEY PEER-----\n"
}

func inGroups(text string, size int, separator string) string {
	var groups []string
	for group := range slices.Chunk([]byte(text), size) {
		groups = append(groups, string(group))
	}
	return strings.Join(groups, separator)
}

// Mail programs quote, indent and wrap text, and change its dashes and spaces.
var (
	peerBlock = Pattern(`(?s)BEGIN[^A-Z]+PARLEY[^A-Z]+PEER(.*?)END[^A-Za-z0-9+/]+PARLEY[^A-Z]+PEER`)
	notBase64 = Pattern(`[^A-Za-z0-9+/]+`)
)

// ParsePeerFile returns the card in text, if the card's own key signed it. Only
// its fingerprint can show whose key that is.
func ParsePeerFile(text string) (card PeerCard, err error) {
	if len(text) > MaxPeerFileBytes {
		return card, Errorf(TooLarge, "this is not a peer file: it is larger than %d bytes", MaxPeerFileBytes)
	}
	var blocks []string
	for _, match := range peerBlock().FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, notBase64().ReplaceAllString(match[1], ""))
	}
	if len(blocks) == 0 {
		return card, Errorf(InvalidRequest, "this is not a whole peer file: it needs the BEGIN and END lines that 'parley peer export' writes")
	} else if len(slices.Compact(blocks)) > 1 {
		return card, Errorf(InvalidRequest, "this holds more than one peer file; keep only the one to add")
	}
	signed, err := base64.RawStdEncoding.DecodeString(blocks[0])
	signature, content := signed[:min(len(signed), ed25519.SignatureSize)], signed[min(len(signed), ed25519.SignatureSize):]
	if err != nil || json.Unmarshal(content, &card) != nil || !SignedByAny([][]byte{card.FederationKey}, append([]byte(cardTag), content...), [][]byte{signature}) {
		return PeerCard{}, Errorf(BadSignature, "the peer file was damaged or altered after it was signed; ask for it again")
	}
	return card, card.check()
}

func (c *PeerCard) check() error {
	has := func(purpose KeyPurpose) bool {
		return slices.ContainsFunc(c.Keys, func(key PublicKey) bool { return key.Purpose == purpose })
	}
	unusable := func(key PublicKey) bool {
		return len(key.Key) != ed25519.PublicKeySize || key.Purpose != ReceiptKey && key.Purpose != ApprovalKey
	}
	switch {
	case !ValidDomain(c.Domain):
		return Errorf(InvalidRequest, "the peer file's domain, %.100q, is not a lower-case DNS name", c.Domain)
	case !has(ReceiptKey) || !has(ApprovalKey) || len(c.Keys) > maxCardKeys || slices.ContainsFunc(c.Keys, unusable):
		return Errorf(InvalidRequest, "the peer file needs Ed25519 keys for receipts and approvals, and no others")
	case c.Assurance != PeerAssurance || !slices.Equal(c.Algorithms, []string{PeerAlgorithm}) || !c.NonTransitive:
		return Errorf(DowngradeRefused, "the peer file must promise the assurance %s, the algorithm %s, and to pass on no trust", PeerAssurance, PeerAlgorithm)
	case !c.ExpiresAt.After(c.IssuedAt) || c.ExpiresAt.Sub(c.IssuedAt) > MaxPeerDays*24*time.Hour:
		return Errorf(InvalidRequest, "the peer file must expire within %d days of its issue", MaxPeerDays)
	}
	for _, contact := range []string{c.IncidentContact, c.RevocationContact} {
		if err := CheckContact(contact); err != nil {
			return err
		}
	}
	if err := CheckClasses(c.Classes); err != nil {
		return err
	}
	return CheckGatewayURL(c.Endpoint, c.Demo)
}

// CheckContact refuses what cannot say how to reach a domain's people.
func CheckContact(contact string) error {
	if strings.TrimSpace(contact) == "" {
		return Errorf(InvalidRequest, "a contact is empty")
	}
	return CheckLine("a contact", contact, MaxContactRunes)
}

// AllClasses lists the content classes.
var AllClasses = []Class{Managed, Restricted, Sealed}

// CheckClasses refuses a list that is empty, or has anything but classes, each once.
func CheckClasses(classes []Class) error {
	if len(classes) == 0 || len(CommonClasses(classes)) != len(classes) {
		return Errorf(InvalidRequest, "the data classes must be one or more of c1, c2 and c3, each once")
	}
	return nil
}

// CommonClasses returns the classes that are in every list.
func CommonClasses(lists ...[]Class) []Class {
	return slices.DeleteFunc(slices.Clone(AllClasses), func(class Class) bool {
		return slices.ContainsFunc(lists, func(list []Class) bool { return !slices.Contains(list, class) })
	})
}

// CheckGatewayURL refuses all but an HTTPS origin or, for a demo, an origin on this machine.
func CheckGatewayURL(text string, demo bool) error {
	origin, err := url.Parse(text)
	if err != nil || text != origin.Scheme+"://"+origin.Host || len(text) > 300 {
		return Errorf(InvalidRequest, "the gateway's URL, %.100q, must be a scheme and a host with no path, such as https://chat.example.com:8448", text)
	}
	address, _ := netip.ParseAddr(origin.Hostname())
	switch {
	case !address.IsValid() && !ValidDomain(origin.Hostname()):
		return Errorf(InvalidRequest, "the host of the gateway's URL, %.100q, must be an IP address or a lower-case DNS name", text)
	case demo && !address.IsLoopback() && origin.Hostname() != "localhost":
		return Errorf(InvalidRequest, "a demo's gateway must be on this machine, and %s is not", text)
	case origin.Scheme != "https" && (!demo || origin.Scheme != "http"):
		return Errorf(InvalidRequest, "the gateway's URL, %s, must start with https://", text)
	}
	return nil
}

// Fingerprint stands for the card's domain and keys, in 120 bits that can be read aloud.
func (c *PeerCard) Fingerprint() string {
	preimage := fmt.Appendf(nil, "parley/peer-fingerprint/v1\n%s\n%x\n", c.Domain, c.FederationKey)
	for _, key := range c.Keys {
		preimage = fmt.Appendf(preimage, "%s %x\n", key.Purpose, key.Key)
	}
	sum := sha256.Sum256(preimage)
	return inGroups(idEncoding.EncodeToString(sum[:fingerprintBytes]), 4, "-")
}

// HasFingerprint compares the card's fingerprint with one as a person typed it: in
// any case and spacing, and with the letters that look like 0 and 1.
func (c *PeerCard) HasFingerprint(typed string) bool {
	typed = strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, typed)
	return inGroups(strings.NewReplacer("o", "0", "i", "1", "l", "1").Replace(typed), 4, "-") == c.Fingerprint()
}
