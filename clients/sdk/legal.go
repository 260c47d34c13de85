package sdk

import (
	"context"
	"io"
	"net/http"
	"path"
	"time"

	"parley/spec"
)

const exportPoll = 200 * time.Millisecond

// AwaitExport returns an export once it is ready. It passes each look at it to progress.
func (c *Client) AwaitExport(ctx context.Context, id string, progress func(spec.Export)) (spec.Export, error) {
	for {
		export, err := Call(ctx, c, spec.GetExport, &spec.ByID{ID: id})
		switch {
		case err != nil, export.State == spec.ExportReady:
			return export, err
		case export.State != spec.ExportRunning:
			return export, spec.Errorf(spec.Conflict, "the export is %s. %s", export.State, export.Problem)
		}
		progress(export)
		if err := Sleep(ctx, exportPoll); err != nil {
			return export, err
		}
	}
}

// DownloadExport writes an export's zip. After an error, what was written is incomplete.
func (c *Client) DownloadExport(ctx context.Context, id string, w io.Writer) error {
	link, err := Call(ctx, c, spec.DownloadExport, &spec.ByID{ID: id})
	if err != nil {
		return err
	}
	outgoing, err := http.NewRequestWithContext(ctx, http.MethodGet, c.identity.URL+spec.ExportDownloadPath+path.Base(link.URL), nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(outgoing)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return c.readAnswer(response, nil)
	}
	_, err = io.Copy(w, response.Body)
	return err
}
