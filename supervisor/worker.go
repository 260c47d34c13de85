package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"parley/spec"
	"parley/supervisor/harness"
)

// What a turn and a task share: running the harness, and fetching the files that it is shown.

// watchInterval is how soon a running harness learns that it is canceled or paused.
const watchInterval = time.Second

// scanWait is how long a turn keeps its place while a file is scanned.
const scanWait = 30 * time.Second

var errStopped = errors.New("the turn was stopped")

// runHarness runs the harness until watch stops it. What a model request may cost is
// added to total and saved before the request leaves, so no crash frees it to be spent again.
func (a *agent) runHarness(ctx context.Context, input harness.Turn, total *spec.Usage, save func(context.Context) error, watch func(context.Context) bool) (harness.Answer, error) {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	before := *total
	defer start(ctx, func(ctx context.Context) {
		if watch(ctx) {
			interrupt(errStopped)
		}
	})()
	input.OnUsage = func(used spec.Usage) {
		*total = before.Plus(used)
		if err := save(ctx); err != nil {
			interrupt(err)
		}
	}
	config := a.Config
	config.Profiles = *a.served.Load()
	answer, err := harness.Run(ctx, config, input)
	*total = before.Plus(answer.Used)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return answer, err
}

func mayPass(failure spec.Reason) bool {
	return failure == spec.HarnessFailed || failure == spec.ModelFailed
}

// fetchAll returns files, with the bytes of those that still fit.
func (a *agent) fetchAll(ctx context.Context, attachments []spec.Attachment, bytesLeft *int64) (files []harness.File, err error) {
	for _, attachment := range attachments {
		file := harness.File{Name: attachment.Name, MediaType: attachment.MediaType, Size: cmp.Or(attachment.PlainSize, attachment.Size), Withheld: "other files left no room for it"}
		*bytesLeft -= attachment.Size
		if *bytesLeft >= 0 {
			if file.Raw, file.Withheld, err = a.fetch(ctx, attachment.ArtifactID, attachment.Size); err != nil {
				return nil, err
			}
		}
		files = append(files, file)
	}
	return files, nil
}

// fetch returns a file's bytes once it has left quarantine, or why it is held there.
func (a *agent) fetch(ctx context.Context, id spec.ArtifactID, size int64) (raw []byte, withheld string, err error) {
	ctx, cancel := context.WithTimeout(ctx, scanWait)
	defer cancel()
	file, err := a.client.AwaitFile(ctx, id, nil)
	if refused(err) || err == nil && file.Size != size {
		return nil, "the agent may not read it, or it is not the file that was named", nil
	} else if err != nil || file.State != spec.FileReleased {
		return nil, "it is held in quarantine", err
	}
	var data bytes.Buffer
	err = a.client.Download(ctx, &file, &data)
	return data.Bytes(), "", err
}
