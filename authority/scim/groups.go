package scim

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	protocol "github.com/elimity-com/scim"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// groups answers /Groups.
type groups struct{ *Service }

type group struct {
	id, name, externalID  string
	createdMS, modifiedMS int64
}

const groupQuery = `SELECT id, name, external_id, created_at, modified_at FROM scim_groups `

func scanGroup(row store.Row) (g group, err error) {
	err = row.Scan(&g.id, &g.name, &g.externalID, &g.createdMS, &g.modifiedMS)
	return g, err
}

func (s groups) load(ctx context.Context, id string) (group, error) {
	return store.One(ctx, s.DB, scanGroup, groupQuery+`WHERE id = $1`, id)
}

func (g group) resource() protocol.Resource {
	attributes := protocol.ResourceAttributes{"displayName": g.name}
	if g.externalID != "" {
		attributes["externalId"] = g.externalID
	}
	return protocol.Resource{ID: g.id, Attributes: attributes, Meta: metaOf(g.createdMS, g.modifiedMS)}
}

func mentionsMembers(r *http.Request, parameter string) bool {
	return strings.Contains(strings.ToLower(r.URL.Query().Get(parameter)), "members")
}

func (s groups) loadMembers(r *http.Request, resource protocol.Resource) error {
	members, err := store.List(r.Context(), s.DB, func(row store.Row) (any, error) {
		id, err := store.Value[string](row)
		return map[string]any{"value": id}, err
	}, `SELECT user_id FROM scim_members WHERE group_id = $1 ORDER BY user_id`, resource.ID)
	resource.Attributes["members"] = append([]any{}, members...)
	return err
}

func (s groups) Get(r *http.Request, id string) (protocol.Resource, error) {
	g, err := s.load(r.Context(), id)
	resource := g.resource()
	if err == nil && !mentionsMembers(r, "excludedAttributes") {
		err = s.loadMembers(r, resource)
	}
	return answer(resource, err)
}

func (s groups) GetAll(r *http.Request, params protocol.ListRequestParams) (protocol.Page, error) {
	p := newPager(params)
	rest, args, err := p.narrow(r.Context(), s.DB, "scim_groups", map[string]string{"id": "id", "displayname": "folded_name"})
	if err != nil {
		return answer(p.page, err)
	}
	all, err := store.List(r.Context(), s.DB, scanGroup, groupQuery+rest, args...)
	for _, g := range all {
		resource := g.resource()
		if err == nil && mentionsMembers(r, "filter") {
			err = s.loadMembers(r, resource)
		}
		p.offer(resource)
	}
	for _, resource := range p.page.Resources {
		if delete(resource.Attributes, "members"); err == nil && !mentionsMembers(r, "excludedAttributes") {
			err = s.loadMembers(r, resource)
		}
	}
	return answer(p.page, err)
}

func (s groups) Create(r *http.Request, attributes protocol.ResourceAttributes) (protocol.Resource, error) {
	id := spec.RandomName()
	return s.put(r, "scim.group.create", id, attributes, func(tx *ledger.Tx) (group, error) { return group{id: id, createdMS: tx.Now().UnixMilli()}, nil })
}

func (s groups) Replace(r *http.Request, id string, attributes protocol.ResourceAttributes) (protocol.Resource, error) {
	return s.put(r, "scim.group.update", id, attributes, func(tx *ledger.Tx) (group, error) { return s.load(tx.Context(), id) })
}

func (s groups) put(r *http.Request, action, id string, attributes map[string]any, current func(*ledger.Tx) (group, error)) (protocol.Resource, error) {
	err := s.change(r, action, id, func(tx *ledger.Tx) error {
		g, err := current(tx)
		if err != nil {
			return err
		}
		g.name, g.externalID = textOf(attributes, "displayName"), textOf(attributes, "externalId")
		return cmp.Or(patchMembers(tx, id, protocol.PatchOperation{Op: protocol.PatchOperationReplace, Value: attributes["members"]}), s.save(tx, g))
	})
	if err != nil {
		return answer(protocol.Resource{}, err)
	}
	return s.Get(r, id)
}

// Patch answers with no content, since a group may be large.
func (s groups) Patch(r *http.Request, id string, operations []protocol.PatchOperation) (protocol.Resource, error) {
	return answer(protocol.Resource{}, s.change(r, "scim.group.update", id, func(tx *ledger.Tx) error {
		g, err := s.load(tx.Context(), id)
		for _, op := range operations {
			if err != nil || op.Path == nil {
				continue
			}
			switch text, _ := op.Value.(string); strings.ToLower(op.Path.AttributePath.AttributeName) {
			case "displayname":
				g.name = text
			case "externalid":
				g.externalID = text
			default:
				err = patchMembers(tx, id, op)
			}
		}
		if err != nil {
			return err
		}
		return s.save(tx, g)
	}))
}

// patchMembers passes over a member that is no user, such as another group.
func patchMembers(tx *ledger.Tx, id string, op protocol.PatchOperation) error {
	items, listed := op.Value.([]any)
	members := []string{}
	for _, item := range items {
		if member := textOf(item, "value"); checkText("", member) == nil {
			members = append(members, member)
		}
	}
	removing := op.Op == protocol.PatchOperationRemove
	if op.Path != nil && (op.Path.ValueExpression != nil || op.Path.AttributePath.SubAttribute != nil) {
		attribute, member := equality(op.Path.ValueExpression)
		if attribute != "value" || !removing {
			return spec.Errorf(spec.InvalidRequest, `the path must be members or, to remove one, members[value eq "ID"]`)
		}
		members, listed = []string{member}, true
	}
	if op.Op == protocol.PatchOperationReplace || removing && !listed {
		tx.Write(`DELETE FROM scim_members WHERE group_id = $1`, id)
	}
	if removing {
		tx.Write(`DELETE FROM scim_members WHERE group_id = $1 AND user_id = ANY($2)`, id, members)
	} else {
		tx.Write(`INSERT INTO scim_members SELECT $1, id FROM scim_users WHERE id = ANY($2) ON CONFLICT DO NOTHING`, id, members)
	}
	return nil
}

func (s groups) save(tx *ledger.Tx, g group) error {
	if strings.TrimSpace(g.name) == "" {
		return spec.Errorf(spec.InvalidRequest, "a group needs a displayName")
	} else if err := cmp.Or(checkText("displayName", g.name), checkText("externalId", g.externalID)); err != nil {
		return err
	}
	folded := strings.ToLower(g.name)
	used, err := store.One(tx.Context(), s.DB, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM scim_groups WHERE folded_name = $1 AND id <> $2)`, folded, g.id)
	if used {
		return taken("displayName")
	}
	tx.Write(`
		INSERT INTO scim_groups VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET folded_name = $2, name = $3, external_id = $4, modified_at = $6`,
		g.id, folded, g.name, g.externalID, g.createdMS, tx.Now().UnixMilli())
	return err
}

func (s groups) Delete(r *http.Request, id string) error {
	_, err := answer(id, s.change(r, "scim.group.delete", id, func(tx *ledger.Tx) error {
		tx.Write(`DELETE FROM scim_groups WHERE id = $1`, id)
		tx.Write(`DELETE FROM scim_members WHERE group_id = $1`, id)
		tx.Write(`DELETE FROM scim_rooms WHERE group_id = $1`, id)
		_, err := s.load(tx.Context(), id)
		return err
	}))
	return err
}
