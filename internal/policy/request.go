package policy

import (
	"strconv"

	"github.com/cedar-policy/cedar-go/types"

	"parley/spec"
)

// Action is what a person wants to do. An event type is the action of the same name.
type Action string

// The actions that are not event types.
const (
	ManageAccount  Action = "account.manage"
	EnrolHarness   Action = "harness.enrol"
	RevokeHarness  Action = "harness.revoke"
	LookUpPerson   Action = "person.look_up"
	ListPeople     Action = "person.list"
	InvitePerson   Action = "person.invite"
	SetRoles       Action = "person.set_roles"
	SetEmail       Action = "person.set_email"
	OffboardPerson Action = "person.offboard"
	RecoverPerson  Action = "person.recover"
	BrowseRooms    Action = "room.browse"
	ListOwnerless  Action = "room.list_ownerless"
	AppointOwner   Action = "room.appoint_owner"
	ManageAgent    Action = "agent.manage"
	StopAgents     Action = "agent.stop_all"
	ReadAudit      Action = "audit.read"
	ReadMatters    Action = "legal.read"
	PlaceHold      Action = "legal.hold"
	ReleaseHold    Action = "legal.release"
	ExportMatter   Action = "legal.export"
	NominateLegal  Action = "legal.nominate"
	FillLegalRole  Action = "legal.fill_vacancy"
	SetRetention   Action = "retention.set"
	InspectServer  Action = "server.inspect"
	BackUp         Action = "server.back_up"

	ManageKeys       Action = "key.manage"
	JudgeCompromise  Action = "compromise.manage"
	ReviewCompromise Action = "compromise.review"

	ManageGuests Action = "guest.manage"

	ManageWorkloads Action = "workload.manage"
	ManagePeers     Action = "peer.manage"

	ManageProvisioning Action = "provisioning.manage"
	FollowGroups       Action = "room.follow_groups"

	SetRoomRetention Action = "room.retention"
	SeeRoom          Action = "room.see"
	ReadRoom         Action = "room.read"
	AllowAgent       Action = "agent.allow"
	TakeTurn         Action = "agent.turn"

	SponsorGuest   Action = "guest.sponsor"
	GovernRoom     Action = "room.govern"
	AcceptTransfer Action = "room.accept_transfer"
	SucceedRoom    Action = "room.succeed"
)

// The actions on relationships and elevations.
const (
	ProposeRelationship   Action = "organization.relationship.propose"
	AcceptRelationship    Action = "organization.relationship.accept"
	ActivateRelationship  Action = "organization.relationship.activate"
	ReadRelationship      Action = "organization.relationship.read"
	RevokeRelationship    Action = "organization.relationship.revoke"
	ReadAnyRelationship   Action = "organization.relationship.admin_read"
	RevokeAnyRelationship Action = "organization.relationship.admin_revoke"
	ExceptRelationship    Action = "organization.relationship.policy_exception"

	RequestElevation Action = "elevation.request"
	ApproveElevation Action = "elevation.approve"
	OverseeElevation Action = "elevation.oversee"
)

// The actions on leases.
const (
	StartLease    Action = "lease.start"
	WidenLease    Action = "lease.approve"
	DelegateLease Action = "lease.delegate"
	ReadLease     Action = "lease.read"
	TraceLease    Action = "lease.trace"
	EndLease      Action = "lease.end"
	CallTool      Action = "lease.call"
	ManageProxies Action = "lease.proxy"

	ManageConnections Action = "connection.manage"
)

// Principal is the human who holds the rights.
type Principal struct {
	ID                    spec.PersonID
	Handle                string
	Admin, Auditor, Legal bool
}

// Harness is what the principal acts through.
type Harness struct {
	ID      spec.HarnessID
	Kind    spec.HarnessKind
	Custody spec.Custody
}

// Room is a room as a resource.
type Room struct {
	ID         spec.RoomID
	Name       string
	Kind       spec.RoomKind
	Visibility spec.Visibility
	Class      spec.Class
	Owner      string
}

// Tool is what a lease's call is for, as a resource.
type Tool struct {
	Name, Service string
	Door          spec.Door
	Account       string
}

// Question is an action and the facts about it; schema.cedarschema explains each.
// Without a room or a tool, the resource is the domain.
type Question struct {
	Action      Action
	Room        Room
	Tool        Tool
	Membership  spec.Membership
	Role        spec.Role
	SubjectRole spec.Role
	Own         bool
	Guest       bool
	Partner     string
	Elevated    bool
	// Subject is whom an action on the domain concerns. An elevation is matched against it; policy is not told.
	Subject spec.PersonID
}

// Request is everything that a decision depends on, so equal requests get equal answers.
type Request struct {
	Principal Principal
	Harness   Harness
	Question
}

// Facts returns what a denial's audit record needs to explain it.
func (r Request) Facts() map[string]string {
	facts := map[string]string{"harness_kind": string(r.Harness.Kind), "own": strconv.FormatBool(r.Own)}
	if r.Room.ID != "" {
		facts["room_kind"], facts["visibility"] = string(r.Room.Kind), string(r.Room.Visibility)
		facts["membership"], facts["role"], facts["subject_role"] = string(r.Membership), string(r.Role), string(r.SubjectRole)
	}
	if r.Guest || r.Partner != "" {
		facts["guest"], facts["partner"] = strconv.FormatBool(r.Guest), r.Partner
	}
	return facts
}

func (r Request) cedar(domain string, withHarness bool) (types.EntityMap, types.Request) {
	var roles []types.Value
	for role, held := range map[spec.DomainRole]bool{spec.Admin: r.Principal.Admin, spec.Auditor: r.Principal.Auditor, spec.Legal: r.Principal.Legal} {
		if held {
			roles = append(roles, types.String(role))
		}
	}
	principal := entity("Person", string(r.Principal.ID), types.RecordMap{
		"handle": types.String(r.Principal.Handle), "roles": types.NewSet(roles...), "domain": types.String(spec.DomainOf(r.Principal.ID)),
	})
	resource := entity("Domain", domain, nil)
	context := types.RecordMap{"own": types.Boolean(r.Own), "guest": types.Boolean(r.Guest), "elevated": types.Boolean(r.Elevated)}
	if r.Room.ID != "" {
		resource = entity("Room", string(r.Room.ID), types.RecordMap{
			"name": types.String(r.Room.Name), "kind": types.String(r.Room.Kind),
			"visibility": types.String(r.Room.Visibility), "class": types.String(r.Room.Class), "owner_domain": types.String(r.Room.Owner),
		})
		context["membership"], context["role"] = types.String(r.Membership), types.String(r.Role)
		context["subject_role"], context["partner"] = types.String(r.SubjectRole), types.String(r.Partner)
	}
	if r.Tool.Name != "" {
		resource = entity("Tool", r.Tool.Name, types.RecordMap{"name": types.String(r.Tool.Name), "service": types.String(r.Tool.Service)})
		context["door"], context["account"] = types.String(r.Tool.Door), types.String(r.Tool.Account)
	}
	if withHarness {
		context["harness"] = types.NewRecord(types.RecordMap{
			"id": types.String(r.Harness.ID), "kind": types.String(r.Harness.Kind), "custody": types.String(r.Harness.Custody),
		})
	}
	return types.EntityMap{principal.UID: principal, resource.UID: resource}, types.Request{
		Principal: principal.UID, Action: r.Action.uid(), Resource: resource.UID, Context: types.NewRecord(context),
	}
}

func (a Action) uid() types.EntityUID { return types.NewEntityUID("Action", types.String(a)) }

func entity(kind types.EntityType, id string, attributes types.RecordMap) types.Entity {
	return types.Entity{UID: types.NewEntityUID(kind, types.String(id)), Attributes: types.NewRecord(attributes)}
}
