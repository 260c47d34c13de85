package scim

import (
	"context"
	"strings"

	protocol "github.com/elimity-com/scim"
	"github.com/scim2/filter-parser/v2"

	"parley/internal/store"
)

// pager collects the page that a query asks for, from candidates in a stable order.
type pager struct {
	params protocol.ListRequestParams
	page   protocol.Page
}

func newPager(params protocol.ListRequestParams) *pager {
	return &pager{params: params, page: protocol.Page{Resources: []protocol.Resource{}}} // An empty page is [], and never null.
}

// narrow returns the end of a query for the candidates. A directory reads every page, or asks after each
// resource in turn, so neither may cost a pass over all. Indexed names the columns of some attributes.
func (p *pager) narrow(ctx context.Context, db *store.DB, table string, indexed map[string]string) (rest string, args []any, err error) {
	const order = ` ORDER BY created_at, id`
	if p.params.FilterValidator == nil {
		total, err := store.One(ctx, db, store.Value[int64], `SELECT count(*) FROM `+table)
		p.page.TotalResults = int(total)
		return order + ` LIMIT $1 OFFSET $2`, []any{int64(p.params.Count), int64(p.params.StartIndex - 1)}, err
	}
	first := p.params.FilterValidator.GetFilter()
	if both, ok := first.(*filter.LogicalExpression); ok && both.Operator == filter.AND {
		first = both.Left
	}
	attribute, text := equality(first)
	if indexed[attribute] == "" {
		return order, nil, nil
	} else if strings.HasSuffix(attribute, "name") {
		text = strings.ToLower(text)
	}
	return `WHERE ` + indexed[attribute] + ` = $1` + order, []any{text}, nil
}

func (p *pager) offer(resource protocol.Resource) {
	resource.Attributes["id"] = resource.ID
	if p.params.FilterValidator == nil {
		p.page.Resources = append(p.page.Resources, resource)
	} else if p.params.FilterValidator.PassesFilter(resource.Attributes) == nil {
		if p.page.TotalResults++; p.page.TotalResults >= p.params.StartIndex && len(p.page.Resources) < p.params.Count {
			p.page.Resources = append(p.page.Resources, resource)
		}
	}
}
