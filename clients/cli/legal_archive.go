package cli

import (
	"slices"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

const (
	archivePoll = 2 * time.Second
	// maxAnswerBytes leaves room in a request for what goes around the contents.
	maxAnswerBytes = spec.MaxRequestBytes / 2
)

var archiveCommand = command{
	use: "archive", short: "Be the archive member of the sealed rooms that you are in", run: runArchive,
	long: `It stays in the foreground, keeps every version of what is said, and gives approved exports
what they cover. Members see this device as an archive. It has only what was said after
it was added, and misses what is both sent and deleted while it is not running.`,
}

func runArchive(s *session) error {
	var stop func()
	s.ctx, stop = s.interruptible()
	defer stop()
	if _, err := call(s, spec.ListArchiveRequests, spec.Empty{}); err != nil { // Before any room is told.
		return err
	}
	if err := s.keys.SetArchive(s.ctx, true); err != nil {
		return err
	}
	// To open an event is to keep it. Restricted rooms need no archive, so their keys are not waited for.
	socket, err := s.client.WithKeys(nil).Connect(s.ctx, sdk.SocketOptions{OnSync: func(page *spec.SyncPage) error {
		_, err := sdk.OpenAround(s.ctx, s.keys, page, func(room spec.RoomID) bool { return spec.ClassOf(room) == spec.Restricted })
		return err
	}})
	if err != nil {
		return err
	}
	defer socket.Close()
	s.printLine("ready")
	if err := s.out.Flush(); err != nil {
		return err
	}
	for ticks, failure := time.Tick(archivePoll), ""; ; {
		select {
		case <-ticks:
			socket.Ack(socket.Cursor())
			if err := s.answerExports(); err == nil {
				failure = ""
			} else if s.ctx.Err() == nil && err.Error() != failure {
				failure = err.Error()
				s.tell("Exports are not being answered: %v", err)
			}
		case <-socket.Done():
			return socket.Err()
		case <-s.ctx.Done():
			return nil
		}
	}
}

func (s *session) answerExports() error {
	open, err := call(s, spec.ListArchiveRequests, spec.Empty{})
	for i := 0; err == nil && i < len(open.Requests); i++ {
		err = s.answerExport(open.Requests[i])
	}
	return err
}

func (s *session) answerExport(request spec.ArchiveRequest) error {
	answer, size := spec.ArchiveAnswer{Export: request.Export, Room: request.Room}, 0
	for event, err := range versions(s, request.Room) {
		if err != nil {
			return err
		}
		asked := slices.ContainsFunc(request.Ranges, func(r spec.Interval) bool { return r.From <= event.Seq && event.Seq <= r.Until })
		if !asked || !event.Type.Spoken() || event.Content == nil {
			continue
		}
		if size += len(event.Content); size > maxAnswerBytes || len(answer.Openings) == spec.MaxPageEvents {
			if _, err := call(s, spec.AnswerArchiveRequest, body(answer)); err != nil {
				return err
			}
			answer.Openings, size = nil, len(event.Content)
		}
		answer.Openings = append(answer.Openings, spec.Opening{Event: event.EventID, Content: event.Content})
	}
	answer.Last = true
	_, err := call(s, spec.AnswerArchiveRequest, body(answer))
	return err
}
