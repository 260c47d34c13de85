package api

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

const schemaPrefix = "#/components/schemas/"

func init() { huma.DefaultArrayNullable = false }

func newSchemas() huma.Registry {
	schemas := huma.NewMapRegistry(schemaPrefix, huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[map[string]any]())
	code := schemas.Schema(reflect.TypeFor[spec.Error](), false, "").Properties["code"]
	for _, name := range slices.Sorted(maps.Keys(spec.Codes)) {
		code.Enum = append(code.Enum, string(name))
	}
	return schemas
}

// introduce gives a document all that is not a route.
func introduce(document *huma.OpenAPI) {
	// No endpoint names these: they travel on the socket, or inside an event's content.
	schemas, contents := document.Components.Schemas, map[spec.EventType]*huma.Schema{}
	for eventType, content := range spec.Contents {
		contents[eventType] = schemas.Schema(reflect.TypeOf(content), true, "")
	}
	socket := map[string]any{
		"path":   spec.SocketPath,
		"client": schemas.Schema(reflect.TypeFor[spec.ClientFrame](), true, ""),
		"server": schemas.Schema(reflect.TypeFor[spec.ServerFrame](), true, ""),
	}
	document.OpenAPI, document.Extensions = "3.1.0", map[string]any{"x-socket": socket, "x-event-contents": contents}
	document.Info = &huma.Info{
		Title: "Parley", Version: strconv.Itoa(spec.Version),
		Description: "x-socket gives the frames of the WebSocket, and x-event-contents the content of each event type.",
	}
	document.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"token":    {Type: "http", Scheme: "DPoP", Description: "An access token that is bound to the proof's key."},
		"proof":    {Type: "apiKey", In: "header", Name: "DPoP", Description: "An RFC 9449 proof, ES256, used once."},
		"workload": {Type: "apiKey", In: "header", Name: "DPoP", Description: "Such a proof by a workload's key."},
	}
}

// statuses holds the endpoints whose success is not a 200.
var statuses = map[string]int{spec.ProposeRelationship.ID: http.StatusCreated}

func describe(document *huma.OpenAPI, route spec.Route) *huma.Operation {
	refusal := document.Components.Schemas.Schema(reflect.TypeFor[spec.Error](), true, "")
	return &huma.Operation{
		OperationID: route.ID, Method: route.Method, Path: route.Path, Summary: route.Summary, DefaultStatus: statuses[route.ID],
		MaxBodyBytes: spec.MaxRequestBytes, BodyReadTimeout: 30 * time.Second,
		Security: map[spec.Auth][]map[string][]string{
			spec.AuthToken:    {{"token": {}, "proof": {}}},
			spec.AuthProof:    {{"proof": {}}},
			spec.AuthWorkload: {{"workload": {}}},
		}[route.Auth],
		Responses: map[string]*huma.Response{
			"default": {Description: "A refusal", Content: map[string]*huma.MediaType{"application/json": {Schema: refusal}}},
		},
	}
}

// Document returns the OpenAPI document of the endpoints that are served.
func (a *API) Document() ([]byte, error) {
	whole := newHuma(new(soleRoute))
	introduce(whole.OpenAPI())
	for _, addTo := range a.described {
		addTo(whole)
	}
	document, err := whole.OpenAPI().MarshalJSON()
	if err != nil {
		return nil, err
	}
	return jsontext.AppendFormat(nil, document, jsontext.WithIndent("  "))
}

func (a *API) serveDocument(w http.ResponseWriter, r *http.Request) {
	err := a.gate.Anonymous(r)
	var document []byte
	if err == nil {
		document, err = a.document()
	}
	if err != nil {
		WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(document)
}
