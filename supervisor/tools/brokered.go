package tools

import (
	"cmp"
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"parley/clients/sdk"
	"parley/spec"
)

// brokered returns the actions that the server carries out itself, with credentials that never leave it.
func brokered(ctx context.Context, client *sdk.Client) (map[string]operation, error) {
	list, err := sdk.Call(ctx, client, spec.ListProviders, &spec.Empty{})
	if err != nil {
		return nil, err
	}
	run := func(ctx context.Context, lease spec.GrantID, call spec.GuardedCall, before func() error) (*mcp.CallToolResult, spec.GuardRecord, error) {
		if err := before(); err != nil {
			return nil, spec.GuardRecord{}, err
		}
		done, err := client.CallProvider(ctx, lease, spec.BrokeredCall{Action: call.Action, Resource: call.Resource, Key: call.Key})
		if done.Decision.Ruling == spec.RulingAllow {
			done.Decision.Outcome = cmp.Or(outcomes[cmp.Or(done.Effect, &spec.Effect{}).State], spec.ToolUnknown)
		}
		if err != nil {
			return nil, done.Decision, err
		}
		return say(cmp.Or(string(done.Effect.Result), "Done.")), done.Decision, nil
	}
	operations := map[string]operation{}
	for _, provider := range list.Providers {
		for _, action := range provider.Actions {
			operations[action.Action] = operation{mcp.Tool{
				Description: action.Summary + ".", InputSchema: schemaOf(action), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: !action.Writes},
			}, run}
		}
	}
	return operations, nil
}

var outcomes = map[spec.EffectState]spec.CallOutcome{
	spec.EffectCompleted: spec.ToolSucceeded,
	spec.EffectRetryable: spec.ToolFailed, spec.EffectFailed: spec.ToolFailed, spec.EffectCanceled: spec.ToolFailed, spec.EffectExpired: spec.ToolFailed,
}

var fieldHints = map[string]string{"email": "A bare email address.", "time": "A time in RFC 3339, with its offset.", "line": "One line of text."}

func schemaOf(action spec.ProviderAction) object {
	properties := object{spec.AccountField: object{"type": "string", "description": "The connected account, if more than one could be meant."}}
	required := []string{}
	for _, field := range action.Fields {
		schema := object{"type": "string"}
		switch hint := fieldHints[field.Type]; {
		case field.Type == "json":
			schema = object{}
		case field.Type == "integer", field.Type == "boolean":
			schema["type"] = field.Type
		case field.OneOf != nil:
			schema["enum"] = field.OneOf
		case hint != "":
			schema["description"] = hint
		}
		if field.List {
			schema = object{"type": "array", "items": schema}
		}
		if properties[field.Name] = schema; field.Required {
			required = append(required, field.Name)
		}
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}
