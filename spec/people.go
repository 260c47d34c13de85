package spec

import (
	"net/http"
	"time"
)

// DomainRole is a right that a person holds across the domain. None of them
// gives access to content.
type DomainRole string

// The domain roles.
const (
	Admin   DomainRole = "admin"
	Auditor DomainRole = "auditor"
	Legal   DomainRole = "legal"
)

// HarnessKind says what sort of program a harness is.
type HarnessKind string

// The kinds of harness.
const (
	Browser HarnessKind = "browser"
	CLI     HarnessKind = "cli"
	SDK     HarnessKind = "sdk"
	Agent   HarnessKind = "agent"
)

// Custody says how a harness claims to keep its key. The server cannot check
// the claim, so it can only ever cost the harness rights.
type Custody string

// The kinds of custody.
const (
	CustodyFile           Custody = "file"
	CustodyKeyring        Custody = "os-keyring"
	CustodyNonExtractable Custody = "browser-non-extractable"
)

// Person is a principal, as they and their administrators see it.
type Person struct {
	Profile
	Emails       []EmailAlias `json:"emails" doc:"Every address that the person has had, the current one first."`
	Roles        []DomainRole `json:"roles" enum:"admin,auditor,legal"`
	SignIn       string       `json:"sign_in" enum:"passkey,oidc"`
	CreatedAt    time.Time    `json:"created_at"`
	OffboardedAt time.Time    `json:"offboarded_at,omitzero"`

	AwaitsReadmission bool `json:"awaits_readmission,omitzero" doc:"The domain was restored, and they cannot sign in until they are readmitted."`
}

// EmailAlias is an address that a person has or had. It carries no authority.
type EmailAlias struct {
	Address string    `json:"address"`
	From    time.Time `json:"from"`
	Until   time.Time `json:"until,omitzero"`
}

// Harness is one enrolled installation.
type Harness struct {
	HarnessID  HarnessID   `json:"harness_id"`
	Name       string      `json:"name"`
	Kind       HarnessKind `json:"kind" enum:"browser,cli,sdk,agent"`
	Custody    Custody     `json:"custody" enum:"file,os-keyring,browser-non-extractable"`
	Thumbprint string      `json:"thumbprint" doc:"The RFC 7638 thumbprint of its key."`
	EnrolledAt time.Time   `json:"enrolled_at"`
	RevokedAt  time.Time   `json:"revoked_at,omitzero"`
}

// Self is who the caller is.
type Self struct {
	Domain  string   `json:"domain"`
	Person  Person   `json:"person"`
	Harness Harness  `json:"harness"`
	Agent   *Profile `json:"agent,omitzero" doc:"Set if the harness is an agent's."`
}

// ProfileChange is what people may change about themselves.
type ProfileChange struct {
	Name string `json:"name"`
}

// HarnessList is a person's harnesses, the newest first.
type HarnessList struct {
	Harnesses []Harness `json:"harnesses"`
}

// Passkey is one of a person's passkeys.
type Passkey struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	CreatedAt  time.Time `json:"created_at"`
	LastUsedAt time.Time `json:"last_used_at,omitzero"`
}

// PasskeyList is a person's passkeys.
type PasskeyList struct {
	Passkeys []Passkey `json:"passkeys"`
}

// Approval is an exact transaction that waits for its person's passkey.
type Approval struct {
	ID          string    `json:"id"`
	Summary     string    `json:"summary" doc:"The transaction in a sentence."`
	Transaction string    `json:"transaction" doc:"The exact JSON text that the passkey signs for."`
	State       string    `json:"state" enum:"pending,approved"`
	URL         string    `json:"url" doc:"The page that approves it."`
	ExpiresAt   time.Time `json:"expires_at"`
}

// ApprovalList is a person's open approvals.
type ApprovalList struct {
	Approvals []Approval `json:"approvals"`
}

// OneTimeLink is a secret URL that works once.
type OneTimeLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewInvitation invites someone to make an account.
type NewInvitation struct {
	Email  string `json:"email"`
	Handle string `json:"handle,omitzero" doc:"If absent, the invited person chooses it."`
}

// Invitation is an invitation that has not been used or withdrawn.
type Invitation struct {
	ID string `json:"id"`
	NewInvitation
	ExpiresAt time.Time `json:"expires_at"`
	URL       string    `json:"url,omitzero" doc:"Given once, when the invitation is made."`
}

// InvitationList is the open invitations.
type InvitationList struct {
	Invitations []Invitation `json:"invitations"`
}

// PersonPage is one page of the domain's people, ordered by handle.
type PersonPage struct {
	People []Person `json:"people"`
	Next   string   `json:"next,omitzero"`
}

// RoleList is all the domain roles that a person is to have.
type RoleList struct {
	Roles []DomainRole `json:"roles" enum:"admin,auditor,legal"`
}

// EmailChange is a person's new address.
type EmailChange struct {
	Email string `json:"email"`
}

// ByID is the input of an endpoint that needs only an ID.
type ByID struct {
	ID string `path:"id" maxLength:"400"`
}

// OfPerson is the input of an endpoint that needs only a person.
type OfPerson struct {
	Person string `path:"person" maxLength:"400" doc:"An ID, a handle, or handle@domain."`
}

// ToPerson is the input of an endpoint that takes a person and a body.
type ToPerson[T any] struct {
	Person string `path:"person" maxLength:"400" doc:"An ID, a handle, or handle@domain."`
	Body   T
}

// The endpoints of one's own account.
var (
	GetSelf         = Endpoint[Empty, Self]{http.MethodGet, "/v1/me", "getSelf", "Say who you are", AuthToken}
	UpdateSelf      = Endpoint[WithBody[ProfileChange], Self]{http.MethodPut, "/v1/me", "updateSelf", "Change your display name", AuthToken}
	ListHarnesses   = Endpoint[Empty, HarnessList]{http.MethodGet, "/v1/me/harnesses", "listHarnesses", "List your devices", AuthToken}
	RevokeHarness   = Endpoint[ByID, Empty]{http.MethodDelete, "/v1/harnesses/{id}", "revokeHarness", "Revoke a device: your own or, as an administrator, anyone's", AuthToken}
	ListPasskeys    = Endpoint[Empty, PasskeyList]{http.MethodGet, "/v1/me/passkeys", "listPasskeys", "List your passkeys", AuthToken}
	AddPasskey      = Endpoint[Empty, OneTimeLink]{http.MethodPost, "/v1/me/passkeys", "addPasskey", "Get a link that adds a passkey; needs approval", AuthToken}
	RemovePasskey   = Endpoint[ByID, Empty]{http.MethodDelete, "/v1/me/passkeys/{id}", "removePasskey", "Remove a passkey other than your last; needs approval", AuthToken}
	ListApprovals   = Endpoint[Empty, ApprovalList]{http.MethodGet, "/v1/me/approvals", "listApprovals", "List what waits for your approval", AuthToken}
	DeclineApproval = Endpoint[ByID, Empty]{http.MethodDelete, "/v1/me/approvals/{id}", "declineApproval", "Decline a transaction", AuthToken}
	LookUpPerson    = Endpoint[OfPerson, Profile]{http.MethodGet, "/v1/people/{person}", "lookUpPerson", "Find one person by their exact handle or ID", AuthToken}
)

// The endpoints that administer people.
var (
	ListPeople         = Endpoint[PageQuery, PersonPage]{http.MethodGet, "/v1/admin/people", "listPeople", "List everyone in the domain", AuthToken}
	ListHarnessesOf    = Endpoint[OfPerson, HarnessList]{http.MethodGet, "/v1/admin/people/{person}/harnesses", "listHarnessesOf", "List a person's devices", AuthToken}
	SetRoles           = Endpoint[ToPerson[RoleList], Person]{http.MethodPut, "/v1/admin/people/{person}/roles", "setRoles", "Set a person's domain roles; needs approval", AuthToken}
	SetEmail           = Endpoint[ToPerson[EmailChange], Person]{http.MethodPut, "/v1/admin/people/{person}/email", "setEmail", "Give a person a new e-mail address", AuthToken}
	Offboard           = Endpoint[OfPerson, Person]{http.MethodPost, "/v1/admin/people/{person}/offboard", "offboard", "End a person's access for good; needs approval", AuthToken}
	IssueRecoveryLink  = Endpoint[OfPerson, OneTimeLink]{http.MethodPost, "/v1/admin/people/{person}/recovery", "issueRecoveryLink", "Get a link that replaces a person's lost passkeys; needs approval", AuthToken}
	Invite             = Endpoint[WithBody[NewInvitation], Invitation]{http.MethodPost, "/v1/admin/invitations", "invite", "Invite someone to make an account", AuthToken}
	ListInvitations    = Endpoint[Empty, InvitationList]{http.MethodGet, "/v1/admin/invitations", "listInvitations", "List open invitations", AuthToken}
	WithdrawInvitation = Endpoint[ByID, Empty]{http.MethodDelete, "/v1/admin/invitations/{id}", "withdrawInvitation", "Withdraw an invitation", AuthToken}
)
