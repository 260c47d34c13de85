package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"parley/clients/sdk"
	"parley/mls/member"
	"parley/spec"
)

const (
	archivePoll = 2 * time.Second
	// maxAnswerBytes leaves room in a request for what goes around the contents.
	maxAnswerBytes = spec.MaxRequestBytes / 2
)

var archiveCommand = command{
	use: "archive [PROFILE...]", short: "Be the archive member of the sealed rooms that you are in", run: runArchive,
	long: `It stays in the foreground, keeps every version of what is said, and gives approved exports
what they cover. Members see this device as an archive. It has only what was said after
it was added, and misses what is both sent and deleted while it is not running.

Each PROFILE is the folder of an earlier archive, such as one that a restore has revoked.
Exports are also given what those kept. Name the newest first.`,
}

func runArchive(s *session) error {
	var stop func()
	s.ctx, stop = s.interruptible()
	defer stop()
	if _, err := call(s, spec.ListArchiveRequests, spec.Empty{}); err != nil { // Before any room is told.
		return err
	}
	stores := []versionPages{s.keys.Versions}
	for _, folder := range s.arguments["PROFILE"] {
		earlier, err := openEarlierArchive(s.ctx, folder)
		if err != nil {
			return err
		}
		defer earlier.Close()
		stores = append(stores, earlier.StoredVersions)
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
			if cursor := socket.Cursor(); cursor != "" { // There is none until the first page has been kept.
				socket.Ack(cursor)
			}
			if err := s.answerExports(stores); err == nil {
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

func openEarlierArchive(ctx context.Context, folder string) (*member.Member, error) {
	client, err := sdk.Open(folder, sdk.Options{})
	if errors.Is(err, sdk.ErrNoProfile) { // Not wrapped, or the advice would be to sign in.
		return nil, fmt.Errorf("%s is not a profile", folder)
	} else if err != nil {
		return nil, err
	}
	earlier := member.New(client, "")
	if archive, err := earlier.IsArchive(ctx); !archive {
		return nil, cmp.Or(err, fmt.Errorf("%s was not an archive, so its rooms' members did not agree to its use in exports", folder))
	}
	return earlier, nil
}

func (s *session) answerExports(stores []versionPages) error {
	open, err := call(s, spec.ListArchiveRequests, spec.Empty{})
	for i := 0; err == nil && i < len(open.Requests); i++ {
		err = s.answerExport(open.Requests[i], stores)
	}
	return err
}

// answerExport goes through the stores in order. A restore may have used a seq twice, and the first answer for it stands.
func (s *session) answerExport(request spec.ArchiveRequest, stores []versionPages) error {
	answer, size := spec.ArchiveAnswer{Export: request.Export, Room: request.Room}, 0
	for _, store := range stores {
		for event, err := range versions(s, store, request.Room) {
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
	}
	answer.Last = true
	_, err := call(s, spec.AnswerArchiveRequest, body(answer))
	return err
}
