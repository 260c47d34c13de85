package spec

import (
	"errors"
	"fmt"
	"net/http"
)

// Code says what kind of refusal an [Error] is. Programs branch on it.
type Code string

// The error codes. [Codes] says what each means.
const (
	InvalidRequest       Code = "invalid_request"
	MalformedJSON        Code = "malformed_json"
	TooDeep              Code = "too_deep"
	TooLarge             Code = "too_large"
	UnsupportedVersion   Code = "unsupported_version"
	UnknownCriticalField Code = "unknown_critical_field"
	DowngradeRefused     Code = "downgrade_refused"
	UnknownEventType     Code = "unknown_event_type"
	InvalidCursor        Code = "invalid_cursor"
	Unauthenticated      Code = "unauthenticated"
	InvalidProof         Code = "invalid_proof"
	TokenExpired         Code = "token_expired"
	Revoked              Code = "revoked"
	Forbidden            Code = "forbidden"
	ApprovalPending      Code = "approval_pending"
	NotFound             Code = "not_found"
	Conflict             Code = "conflict"
	NoChange             Code = "no_change"
	IdempotencyConflict  Code = "idempotency_conflict"
	RoomArchived         Code = "room_archived"
	OutOfTurn            Code = "out_of_turn"
	RoomFrozen           Code = "room_frozen"
	RoomMoved            Code = "room_moved"
	RoomQuarantined      Code = "room_quarantined"
	StaleEpoch           Code = "stale_epoch"
	StaleRevision        Code = "stale_revision"
	TooLate              Code = "too_late"
	ForgedSender         Code = "forged_sender"
	ClassRefused         Code = "class_refused"
	FileNotReady         Code = "file_not_ready"
	FileInQuarantine     Code = "file_held"
	QuotaExceeded        Code = "quota_exceeded"
	Expired              Code = "expired"
	UnknownPeer          Code = "unknown_peer"
	BadSignature         Code = "bad_signature"
	Replayed             Code = "replayed"
	PeerSuspended        Code = "peer_suspended"
	PeerRemoved          Code = "peer_removed"
	ConnectionNeeded     Code = "connection_needed"
	ProviderFailed       Code = "provider_failed"
	OutcomeUnknown       Code = "effect_unknown"
	RateLimited          Code = "rate_limited"
	AuthorizationHold    Code = "authorization_hold"
	AuditHold            Code = "audit_hold"
	KeyHold              Code = "key_hold"
	ClockHold            Code = "clock_hold"
	InQuarantine         Code = "in_quarantine"
	Internal             Code = "internal"
	Unavailable          Code = "unavailable"
)

// CodeInfo is one row of the table of error codes.
type CodeInfo struct {
	Status  int
	Meaning string
}

// Codes is the table of error codes.
var Codes = map[Code]CodeInfo{
	InvalidRequest:       {http.StatusBadRequest, "A field is missing, unknown or out of range."},
	MalformedJSON:        {http.StatusBadRequest, "The body is not JSON, repeats a key, or is not UTF-8."},
	TooDeep:              {http.StatusBadRequest, "The JSON nests past the limit."},
	TooLarge:             {http.StatusRequestEntityTooLarge, "The request or one of its fields is past its size limit."},
	UnsupportedVersion:   {http.StatusBadRequest, "The two sides share no protocol version."},
	UnknownCriticalField: {http.StatusBadRequest, "An extension marked critical is not understood."},
	DowngradeRefused:     {http.StatusBadRequest, "The two sides differ on a security property."},
	UnknownEventType:     {http.StatusBadRequest, "This server has no such event type."},
	InvalidCursor:        {http.StatusBadRequest, "The cursor is not from this log."},
	Unauthenticated:      {http.StatusUnauthorized, "The credential is missing or unknown."},
	InvalidProof:         {http.StatusUnauthorized, "The DPoP proof is wrong, stale or already used."},
	TokenExpired:         {http.StatusUnauthorized, "Refresh the access token and retry."},
	Revoked:              {http.StatusUnauthorized, "The harness was revoked or its person offboarded."},
	Forbidden:            {http.StatusForbidden, "Policy denies the action."},
	ApprovalPending:      {http.StatusForbidden, "Approve at `approval_url` with a passkey, then repeat the request."},
	NotFound:             {http.StatusNotFound, "It does not exist, or you may not see it."},
	Conflict:             {http.StatusConflict, "The current state does not allow the change."},
	NoChange:             {http.StatusConflict, "What was asked for is already so."},
	IdempotencyConflict:  {http.StatusConflict, "The key was already used with other bytes."},
	RoomArchived:         {http.StatusConflict, "The room is read-only."},
	OutOfTurn:            {http.StatusConflict, "Someone else has the floor."},
	RoomFrozen:           {http.StatusServiceUnavailable, "The room is changing owners. Nothing was stored: retry in a moment."},
	RoomMoved:            {http.StatusConflict, "Sign the submission for `owner_domain`, then retry."}, // A browser would repeat a 421 by itself, with a used proof.
	RoomQuarantined:      {http.StatusConflict, "The room's owner has signed two different histories, so the room is read-only."},
	StaleEpoch:           {http.StatusConflict, "The request is for an owner or epoch that the room does not have."},
	StaleRevision:        {http.StatusConflict, "It has changed since the revision or fence that the request names. Look again, then decide."},
	TooLate:              {http.StatusConflict, "The task was completed before it could be canceled."},
	ForgedSender:         {http.StatusForbidden, "The sender did not sign it, or is not the partner's to speak for."},
	ClassRefused:         {http.StatusForbidden, "The two domains have not agreed to share rooms of this class."},
	FileNotReady:         {http.StatusConflict, "The file is still being uploaded, fetched or scanned."},
	FileInQuarantine:     {http.StatusConflict, "The file is held in quarantine; its `reason` says why."},
	QuotaExceeded:        {http.StatusForbidden, "The sender's quota, or the server's, cannot take one more file or room."},
	Expired:              {http.StatusGone, "The link, code or approval has expired or was used."},
	UnknownPeer:          {http.StatusNotFound, "There is no link with the domain."},
	BadSignature:         {http.StatusForbidden, "A signature is wrong, or is for another audience."},
	Replayed:             {http.StatusConflict, "A partner's request was seen before, or its time is too far off to tell."},
	PeerSuspended:        {http.StatusForbidden, "The link with the domain is suspended or has expired."},
	PeerRemoved:          {http.StatusForbidden, "The link with the domain was removed."},
	ConnectionNeeded:     {http.StatusConflict, "The account is not connected, has lapsed, or lacks a scope. Its person can put that right."},
	ProviderFailed:       {http.StatusFailedDependency, "An outside service refused, or could not be reached."},
	OutcomeUnknown:       {http.StatusConflict, "The same write may have taken place already. Do not repeat it until that is settled."},
	RateLimited:          {http.StatusTooManyRequests, "Wait `retry_after_ms`, then retry."},
	AuthorizationHold:    {http.StatusServiceUnavailable, "A policy could not be evaluated, so nothing that it is about is allowed until it is mended."},
	AuditHold:            {http.StatusServiceUnavailable, "The audit log is too far behind its witnesses for anything sensitive."},
	KeyHold:              {http.StatusServiceUnavailable, "The server cannot confirm its domain key. Nothing was stored: retry later."},
	ClockHold:            {http.StatusServiceUnavailable, "The server's clock has gone back. Nothing was stored: retry later."},
	InQuarantine:         {http.StatusConflict, "It rests on an event from a device that may have been compromised."},
	Internal:             {http.StatusInternalServerError, "A fault in the server; its log has the cause."},
	Unavailable:          {http.StatusServiceUnavailable, "Storage did not confirm. The change may or may not be stored: retry with the same key."},
}

// Error is a refusal that is safe to show to the caller.
type Error struct {
	Code         Code   `json:"code"`
	Message      string `json:"message"`
	RetryAfterMS int64  `json:"retry_after_ms,omitzero"`
	ApprovalURL  string `json:"approval_url,omitzero"`
	OwnerDomain  string `json:"owner_domain,omitzero"`
}

// Errorf returns a refusal whose message names the cause.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// GetStatus returns the HTTP status of the error's code.
func (e *Error) GetStatus() int { return Codes[e.Code].Status }

// CodeOf returns the code of the refusal in err's chain, or "" if there is none.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}

// Temporary reports whether the same request may succeed if it is repeated later.
func (c Code) Temporary() bool {
	return c == Unavailable || c == RateLimited || c == RoomFrozen || c == RoomMoved || c == KeyHold || c == ClockHold
}
