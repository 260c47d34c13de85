package provider

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"parley/spec"
)

const defaultTimeout = 15 * time.Second

var (
	actionForm = spec.Pattern(`^[a-z][a-z0-9_-]*:[a-z][a-z0-9_.-]*$`)
	methods    = []string{"GET", "POST", "PUT", "PATCH", "DELETE"}
	// The first is the server's to set, and the rest would change where a request goes or ends.
	reservedHeaders = []string{"Authorization", "Host", "Content-Length", "Transfer-Encoding", "Connection"}
	// These are what bind a consent to one attempt.
	reservedParameters = []string{"client_id", "redirect_uri", "response_type", "scope", "state", "code_challenge", "code_challenge_method"}
)

// checker collects a profile's faults, each under the key that it is in.
type checker struct {
	key    string
	faults *[]error
}

func (c checker) in(key string) checker {
	return checker{strings.TrimPrefix(c.key+"."+key, "."), c.faults}
}

func (c checker) require(holds bool, format string, args ...any) bool {
	if !holds {
		*c.faults = append(*c.faults, fmt.Errorf("%s: %s", c.key, fmt.Sprintf(format, args...)))
	}
	return holds
}

// Settle fills in the defaults of a profile that was just decoded, and returns all its
// faults. Only a profile that has none may be used.
func (p *Profile) Settle() error {
	c := checker{faults: new([]error)}
	c.in("title").require(spec.CheckName("", p.Title) == nil, "give the service's name, on one line")
	p.APIURL = strings.TrimSuffix(p.APIURL, "/")
	if c.in("api_url").url(p.APIURL, true) {
		c.in("api_url").require(!strings.Contains(p.APIURL, "?"), "leave out the query")
	}
	c.in("manage_url").url(p.ManageURL, false)
	if p.Timeout.Duration == 0 {
		p.Timeout.Duration = defaultTimeout
	}
	c.in("timeout").require(p.Timeout.Duration >= time.Second && p.Timeout.Duration <= spec.MaxProviderTimeout, "must be from 1s to %s", spec.MaxProviderTimeout)
	p.Headers = c.in("headers").headers(p.Headers)
	c.in("oauth").require(p.OAuth != nil || p.APIKey != nil, "add [oauth] or [api_key], or nobody can connect")
	if p.OAuth != nil {
		p.OAuth.check(c.in("oauth"))
	}
	if key := p.APIKey; key != nil {
		c.in("api_key.header").require(httpguts.ValidHeaderFieldName(key.Header) && httpguts.ValidHeaderFieldValue(key.Prefix), `name the header that carries the key, such as "Authorization"`)
	}
	new(usage).lookUp(c.in("account"), &p.Account)
	c.in("operations").require(len(p.Operations) > 0, `add one, such as [operations."crm:read"]`)
	for _, action := range slices.Sorted(maps.Keys(p.Operations)) {
		c := c.in(fmt.Sprintf("operations.%q", action))
		c.require(actionForm().MatchString(action), "an action is SERVICE:VERB, in lower case")
		p.Operations[action].check(c)
	}
	return errors.Join(*c.faults...)
}

func (c checker) url(text string, required bool) bool {
	u, err := url.Parse(text)
	return text == "" && !required ||
		c.require(err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil && !strings.Contains(text, "#"), "must be a URL such as https://api.example.com")
}

// headers returns them under their canonical names, so that each has one value.
func (c checker) headers(given map[string]string) map[string]string {
	canonical := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		c, key := c.in(name), http.CanonicalHeaderKey(name)
		c.require(httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(given[name]), "is not a valid header")
		c.require(!slices.Contains(reservedHeaders, key), "is set by the server")
		c.require(canonical[key] == "", "is given twice")
		c.literal(given[name])
		canonical[key] = given[name]
	}
	return canonical
}

func (c checker) literal(text string) {
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		c.require(match[1] == effectField, "%s cannot stand here: a field is a whole path segment, query value or body value", match[0])
	}
}

func (c checker) pointer(text string) {
	c.require(text != "" && jsontext.Pointer(text).IsValid(), `must be a JSON Pointer into the answer, such as "/id"`)
}

func (o *OAuth) check(c checker) {
	c.in("token_url").url(o.TokenURL, true)
	c.in("authorize_url").url(o.AuthorizeURL, o.DeviceURL == "")
	c.in("device_url").url(o.DeviceURL, false)
	c.in("revoke_url").url(o.RevokeURL, false)
	c.in("scopes").scopes(o.Scopes)
	for _, name := range reservedParameters {
		_, given := o.Parameters[name]
		c.in("parameters."+name).require(!given, "is set by the server")
	}
}

func (c checker) scopes(scopes []string) {
	for _, scope := range scopes {
		c.require(scope != "" && !strings.ContainsAny(scope, " ,"), "%q is not one scope; list each by itself", scope)
	}
}

func (o *Operation) check(c checker) {
	c.in("summary").require(o.Summary != "", "say in a line what the action does")
	c.in("method").require(slices.Contains(methods, o.Method), "must be one of %s", strings.Join(methods, ", "))
	c.in("scopes").scopes(o.Scopes)
	o.Headers = c.in("headers").headers(o.Headers)
	u := usage{operation: o, used: map[string]bool{}}
	u.path(c.in("path"), o.Path)
	u.query(c.in("query"), o.Query)
	if o.Mail != nil {
		u.mail(c.in("mail"), o.Mail)
	}
	if o.Body != nil {
		_, err := json.Marshal(o.Body)
		c.in("body").require(err == nil, "holds a value that JSON does not have")
		c.in("body").require(o.Writes(), "a GET has none")
		u.body(c.in("body"), o.Body, false)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Fields)) {
		u.declared(c.in("fields."+name), name, o.Fields[name])
	}
	for _, name := range slices.Sorted(maps.Keys(o.Result)) {
		c.in("result." + name + ".find").pointer(o.Result[name].Find)
		c.in("result."+name+".as").require(o.Result[name].As == "" || o.Result[name].As == "address", `can only be "address"`)
	}
	if o.Reconcile != nil {
		c := c.in("reconcile")
		c.require(o.Writes(), "a GET needs none")
		c.require(strings.Contains(fmt.Sprint(o.Reconcile.Path, o.Reconcile.Query), "{"+effectField+"}"), "must look for {effect}, or it could find what another call made")
		u.lookUp(c, o.Reconcile)
	}
}
