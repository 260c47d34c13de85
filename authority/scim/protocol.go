package scim

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	protocol "github.com/elimity-com/scim"
	faults "github.com/elimity-com/scim/errors"
	"github.com/elimity-com/scim/optional"
	schemas "github.com/elimity-com/scim/schema"
	"github.com/go-json-experiment/json"
	"github.com/scim2/filter-parser/v2"

	"parley/internal/store"
	"parley/spec"
)

const (
	maxRequestBytes = 16 << 20 // a group of 100,000, sent whole
	maxResults      = 500
	maxTextBytes    = 1024 // of a name, an ID, a path or a filter
)

// What is kept of users and groups. The rest, a password included, is accepted and dropped.
var (
	userAttributes  = []string{"userName", "displayName", "name", "emails", "active"}
	groupAttributes = []string{"displayName", "members"}
)

func userSchema() schemas.Schema {
	user := schemas.CoreUserSchema()
	user.Attributes = slices.DeleteFunc(user.Attributes, func(a schemas.CoreAttribute) bool { return !slices.Contains(userAttributes, a.Name()) })
	return user
}

func (s *Service) buildProtocol() {
	schemas.SetAllowStringValues(true)                       // Entra ID sends "False".
	s.protocol, _ = protocol.NewServer(&protocol.ServerArgs{ // It fails only for a missing argument.
		ServiceProviderConfig: &protocol.ServiceProviderConfig{
			MaxResults: maxResults, SupportFiltering: true, SupportPatch: true,
			AuthenticationSchemes: []protocol.AuthenticationScheme{{
				Type: protocol.AuthenticationTypeOauthBearerToken, Name: "Bearer token", Description: "From 'parley admin scim start'.", Primary: true,
			}},
		},
		ResourceTypes: []protocol.ResourceType{
			{ID: optional.NewString("User"), Name: "User", Endpoint: "/Users", Schema: userSchema(), Handler: users{s}},
			{ID: optional.NewString("Group"), Name: "Group", Endpoint: "/Groups", Schema: schemas.CoreGroupSchema(), Handler: groups{s}},
		},
	}, protocol.WithBaseURL(s.URL))
}

// Handler serves SCIM under [spec.SCIMPath]. TurnAway charges a stranger's request to its address.
func (s *Service) Handler(turnAway func(*http.Request) error) http.Handler {
	return http.StripPrefix(spec.SCIMPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		err := s.authenticate(r.Context(), tokenOf(r))
		if errors.Is(err, errNoToken) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			if limited := turnAway(r); limited != nil {
				err = limited
			}
		} else if err == nil {
			err = prepare(w, r)
		}
		if err != nil {
			refusal := faultOf(err)
			w.Header().Set("Content-Type", "application/scim+json")
			w.WriteHeader(refusal.Status)
			_ = json.MarshalWrite(w, refusal)
			return
		}
		s.build.Do(s.buildProtocol)
		s.protocol.ServeHTTP(w, r)
	}))
}

func tokenOf(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// prepare bounds a request, and puts it in the form that the library takes.
func prepare(w http.ResponseWriter, r *http.Request) error {
	r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
	query := r.URL.Query()
	if err := errors.Join(checkText("the path", strings.ReplaceAll(r.URL.Path, "%", "\x00")), checkExpression(query.Get("filter"))); err != nil {
		return err
	}
	query.Set("filter", standardFilter(query.Get("filter")))
	r.URL.RawQuery = query.Encode()

	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		return spec.Errorf(spec.TooLarge, "the request is cut short, or larger than %d bytes", maxRequestBytes)
	}
	if body = bytes.TrimPrefix(body, []byte("\ufeff")); r.Method == http.MethodPatch {
		kept := userAttributes
		if strings.HasPrefix(r.URL.Path, "/Groups") {
			kept = groupAttributes
		}
		body, err = standardPatch(body, kept)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return err
}

func checkText(what, text string) error {
	if len(text) > maxTextBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }) {
		return spec.Errorf(spec.InvalidRequest, "%s must be one line of at most %d bytes", what, maxTextBytes)
	}
	return nil
}

// checkExpression spares the parser, which backtracks, a deeply nested filter.
func checkExpression(text string) error {
	const maxBrackets = 6
	if strings.Count(text, "(")+strings.Count(text, "[") > maxBrackets {
		return spec.Errorf(spec.InvalidRequest, "a filter can have %d brackets", maxBrackets)
	}
	return checkText("a filter", text)
}

// faultOf says an error in SCIM's words.
func faultOf(err error) faults.ScimError {
	if fault, ok := errors.AsType[faults.ScimError](err); ok {
		return fault
	}
	refusal, ok := errors.AsType[*spec.Error](err)
	switch {
	case !ok:
		slog.Error("a SCIM request failed", "error", err)
		return faults.ScimError{Status: http.StatusInternalServerError, Detail: "the server failed; its log has the cause"}
	case refusal.Code == spec.InvalidRequest:
		return faults.ScimError{Status: http.StatusBadRequest, ScimType: faults.ScimTypeInvalidValue, Detail: refusal.Message}
	}
	return faults.ScimError{Status: refusal.GetStatus(), Detail: refusal.Message}
}

// answer returns a handler's outcome as the library wants it.
func answer[T any](value T, err error) (T, error) {
	if errors.Is(err, store.ErrNoRows) {
		return value, faults.ScimError{Status: http.StatusNotFound, Detail: "there is no resource with this ID"}
	} else if err != nil {
		return value, faultOf(err)
	}
	return value, nil
}

func taken(what string) error {
	return faults.ScimError{Status: http.StatusConflict, ScimType: faults.ScimTypeUniqueness, Detail: "this " + what + " is taken"}
}

// equality returns the attribute, in lower case, and the text of a filter that is one "eq".
func equality(expression filter.Expression) (attribute, text string) {
	if e, ok := expression.(*filter.AttributeExpression); ok && e.Operator == filter.EQ && e.AttributePath.SubAttribute == nil {
		if text, ok := e.CompareValue.(string); ok && checkText("", text) == nil {
			return strings.ToLower(e.AttributePath.AttributeName), text
		}
	}
	return "", ""
}

func metaOf(createdMS, modifiedMS int64) protocol.Meta {
	return protocol.Meta{Created: new(spec.TimeOf(createdMS)), LastModified: new(spec.TimeOf(modifiedMS))}
}
