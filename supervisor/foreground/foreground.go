// Package foreground lets the harness that a person is working in act as one of
// their agents, when they ask it to.
//
// "parley run" asks for a session, and then starts the harness. A caller is in
// that session if the kernel says that it descends from that very launcher. It
// presents no name or secret, so there is none to copy. Any other caller can
// only draft. Sessions live in memory, and end with the launcher or the supervisor.
package foreground

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"parley/clients/sdk"
	"parley/supervisor/ipc"
	"parley/supervisor/queue"
)

// callTimeout ends a call before harnesses give up on it.
const callTimeout = 20 * time.Second

// oneAttempt tells a waiting model of a failure at once, and makes a refusal mean that nothing was stored.
var oneAttempt = sdk.Options{Program: "parley-foreground", RetryFor: sdk.NoRetry}

// Server is the foreground of one profile.
type Server struct {
	*ipc.Server
	queue *queue.Queue
	log   *slog.Logger
	// unconfirmed passes messages of the outbox to [Server.resend].
	unconfirmed chan queue.Outgoing

	mu       sync.Mutex
	sessions map[ipc.Process]*session // by launcher
}

// Listen opens a profile's socket. The caller has claimed its queue.
func Listen(profile string, q *queue.Queue, log *slog.Logger) (*Server, error) {
	socket, err := ipc.Listen(queue.Dir(profile), log)
	if err != nil {
		return nil, err
	}
	f := &Server{Server: socket, queue: q, log: log, unconfirmed: make(chan queue.Outgoing, queue.MaxOutgoing), sessions: map[ipc.Process]*session{}}
	ipc.Handle(socket, Launch, f.launch)
	ipc.Handle(socket, draftTool, f.draft)
	handleInSession(f, listTool, (*session).listRooms)
	handleInSession(f, readTool, (*session).readRoom)
	handleInSession(f, searchTool, (*session).search)
	handleInSession(f, sendTool, (*session).send)
	handleInSession(f, readFileTool, (*session).readFile)
	handleInSession(f, sendFileTool, (*session).sendFile)
	handleInSession(f, readMeetingTool, (*session).readMeeting)
	handleInSession(f, contributeTool, (*session).contribute)
	handleInSession(f, listOutsideTool, (*session).listOutside)
	handleInSession(f, askOutsideTool, (*session).askOutside)
	handleInSession(f, readAnswerTool, (*session).readAnswer)
	handleInSession(f, assignTaskTool, (*session).assignTask)
	handleInSession(f, askAndWaitTool, (*session).askAndWait)
	handleInSession(f, listTasksTool, (*session).listTasks)
	handleInSession(f, showTaskTool, (*session).showTask)
	handleInSession(f, replyTaskTool, (*session).replyToTask)
	handleInSession(f, CountUnread, (*session).countUnread)
	return f, nil
}

func handleInSession[In, Out any](f *Server, operation ipc.Operation[In, Out], answer func(*session, context.Context, In) (Out, error)) {
	ipc.Handle(f.Server, operation, func(ctx context.Context, caller *ipc.Caller, in In) (out Out, err error) {
		s, err := f.sessionOf(caller)
		if err != nil {
			return out, err
		}
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return answer(s, ctx, in)
	})
}

// Serve answers until ctx ends, and meanwhile sends what the outbox holds.
func (f *Server) Serve(ctx context.Context) error {
	left, err := f.queue.Outbox(context.WithoutCancel(ctx))
	if err != nil {
		f.log.ErrorContext(ctx, "cannot read the outbox", "error", err)
	}
	for _, message := range left {
		f.unconfirmed <- message
	}
	var resending sync.WaitGroup
	defer resending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	resending.Go(func() { f.resend(ctx) })
	return f.Server.Serve(ctx)
}
