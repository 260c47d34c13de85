package provider

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

// The placeholders that no caller supplies.
const (
	// effectField is unique to an effect, and is how it is found again.
	effectField = "effect"
	mailField   = "mail"
)

var placeholder = regexp.MustCompile(`\{([a-z][a-z0-9_]*)\}`)

// fieldIn returns the field that text stands for, if it is one placeholder and nothing else.
func fieldIn(text string) (name string, ok bool) {
	match := placeholder.FindStringSubmatch(text)
	if match == nil || match[0] != text || match[1] == effectField {
		return "", false
	}
	return match[1], true
}

// Call is an operation with values that fit its fields.
type Call struct {
	// Resource has the values, defaults included. The request depends on nothing else.
	Resource map[string]jsontext.Value

	profile   *Profile
	operation *Operation
	values    map[string][]string
}

// Call checks a resource for one of the profile's actions.
func (p *Profile) Call(action string, resource map[string]jsontext.Value) (c Call, err error) {
	c = Call{Resource: map[string]jsontext.Value{}, profile: p, operation: p.Operations[action], values: map[string][]string{}}
	names := slices.Sorted(maps.Keys(c.operation.Fields))
	for _, name := range slices.Sorted(maps.Keys(resource)) {
		if !slices.Contains(names, name) {
			return c, spec.Errorf(spec.InvalidRequest, "%s has no field %.80q; its fields are %q", action, name, names)
		}
	}
	for _, name := range names {
		field, value := c.operation.Fields[name], resource[name]
		switch {
		case value != nil:
		case field.Default != "":
			value = field.encode(field.Default)
		case field.Optional:
			continue
		default:
			return c, spec.Errorf(spec.InvalidRequest, "%s needs the field %q, which is %s", action, name, fieldTypes[field.Type].expected)
		}
		c.Resource[name] = value
		if c.values[name], err = field.texts(value); err != nil {
			return c, spec.Errorf(spec.InvalidRequest, "the field %q of %s %v", name, action, err)
		}
	}
	return c, nil
}

// Request returns the call's request. Equal calls with equal marks give equal bytes.
func (c Call) Request(mark string) spec.ProviderRequest {
	o, f := c.operation, c.filler(mark)
	request := c.profile.request(o.Method, f.path(o.Path)+f.query(o.Query))
	for name, text := range o.Headers {
		request.Header[name] = f.marked(text)
	}
	if o.Mail != nil {
		f.values[mailField] = []string{f.mail(o.Mail)}
	}
	if o.Body != nil {
		request.Header["Content-Type"] = "application/json"
		body, _ := f.value(o.Body)
		request.Body, _ = json.Marshal(body, json.Deterministic(true)) // Settle has encoded the template, and the values came as JSON.
	}
	return request
}

// Reconciliation returns the request that finds what the call made, if the profile has one.
func (c Call) Reconciliation(mark string) *spec.ProviderRequest {
	lookUp, f := c.operation.Reconcile, c.filler(mark)
	if lookUp == nil {
		return nil
	}
	return new(c.profile.request("GET", f.path(lookUp.Path)+f.query(lookUp.Query)))
}

// AccountRequest returns the request that tells whose a credential is.
func (p *Profile) AccountRequest() spec.ProviderRequest {
	return p.request("GET", p.Account.Path+filler{}.query(p.Account.Query))
}

func (p *Profile) request(method, target string) spec.ProviderRequest {
	header := map[string]string{"Accept": "application/json", "User-Agent": "Parley"}
	maps.Copy(header, p.Headers)
	return spec.ProviderRequest{Method: method, URL: p.APIURL + target, Header: header}
}

// filler puts values into templates. It never looks for placeholders in a value.
type filler struct {
	fields map[string]Field
	values map[string][]string
	mark   string
}

func (c Call) filler(mark string) filler {
	return filler{c.operation.Fields, maps.Clone(c.values), mark}
}

func (f filler) marked(text string) string {
	return strings.ReplaceAll(text, "{"+effectField+"}", f.mark)
}

func (f filler) texts(template string) []string {
	if name, ok := fieldIn(template); ok {
		return f.values[name]
	}
	return []string{f.marked(template)}
}

func (f filler) path(template string) string {
	segments := strings.Split(template, "/")
	for i, segment := range segments {
		segments[i] = url.PathEscape(f.texts(segment)[0])
	}
	return strings.Join(segments, "/")
}

func (f filler) query(templates map[string]string) string {
	query := url.Values{}
	for name, template := range templates {
		query[name] = f.texts(template)
	}
	if encoded := query.Encode(); encoded != "" {
		return "?" + encoded
	}
	return ""
}

// value leaves out whatever stands for a field that was not given.
func (f filler) value(template any) (value any, present bool) {
	switch template := template.(type) {
	case string:
		return f.text(template)
	case map[string]any:
		object := map[string]any{}
		for name, member := range template {
			if value, present := f.value(member); present {
				object[name] = value
			}
		}
		return object, len(object) > 0 || len(template) == 0
	case []any:
		array := []any{}
		for _, element := range template {
			for _, one := range f.repeat(element) {
				if value, present := one.value(element); present {
					array = append(array, value)
				}
			}
		}
		return array, len(array) > 0 || len(template) == 0
	}
	return template, true
}

func (f filler) text(template string) (value any, present bool) {
	texts := f.texts(template)
	if len(texts) == 0 {
		return nil, false
	}
	name, _ := fieldIn(template)
	return f.fields[name].encode(texts[0]), true
}

// repeat returns a filler for each value of the list that an array's element has in it.
func (f filler) repeat(element any) (each []filler) {
	lists := listsIn(element, f.fields)
	if len(lists) == 0 {
		return []filler{f}
	}
	for _, value := range f.values[lists[0]] {
		one := filler{f.fields, maps.Clone(f.values), f.mark}
		one.values[lists[0]] = []string{value}
		each = append(each, one)
	}
	return each
}

// listsIn returns the list fields that a template uses outside any array of its own.
func listsIn(template any, fields map[string]Field) (names []string) {
	switch template := template.(type) {
	case string:
		if name, _ := fieldIn(template); fields[name].List {
			return []string{name}
		}
	case map[string]any:
		for _, member := range template {
			names = append(names, listsIn(member, fields)...)
		}
	}
	return names
}
