package broker

import (
	"context"
	"errors"
	"sync"

	"parley/spec"
)

// ErrBudgetSpent means that what is left of an allowance cannot pay for a request.
var ErrBudgetSpent = errors.New("what is left of the turn's allowance is too little for this request")

// minOutputTokens is the least that the Responses protocol accepts.
const minOutputTokens = 16

// An account is the worker's allowance, or a subagent's share of its parent's.
type account struct {
	name        string
	parent      *account
	limit, used spec.Usage
}

func (a *account) left() spec.Usage {
	left := a.limit.Minus(a.used)
	if a.parent != nil {
		return left.AtMost(a.parent.left())
	}
	return left
}

// A budget charges each request the most that it could cost before it leaves, and
// refunds the difference afterwards. So no mix of requests can pass a limit, and a
// crash leaves too much recorded, never too little.
type budget struct {
	price   Price
	onUsage func(total spec.Usage)

	mu       sync.Mutex
	root     account
	inFlight int
	settled  chan struct{} // closed and replaced at each refund
}

// reserve charges for a request, and returns it with its output cut to what is affordable.
// While others are in flight, it waits for their refunds rather than cut.
func (b *budget) reserve(ctx context.Context, payer *account, wanted tokens) (tokens, error) {
	for {
		b.mu.Lock()
		granted := wanted
		granted.output = 0
		left := payer.left().Minus(b.price.of(granted))
		granted.output = min(wanted.output, left.Tokens, min(left.SpendMicros, million*million)*million/b.price.OutputMicros)
		if granted == wanted || b.inFlight == 0 {
			defer b.mu.Unlock()
			if granted.output < min(wanted.output, minOutputTokens) {
				return tokens{}, ErrBudgetSpent
			}
			b.inFlight++
			b.replace(payer, tokens{}, granted)
			return granted, nil
		}
		settled := b.settled
		b.mu.Unlock()
		select {
		case <-settled:
		case <-ctx.Done():
			return tokens{}, ctx.Err()
		}
	}
}

func (b *budget) settle(payer *account, reserved, actual tokens) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight--
	b.replace(payer, reserved, actual)
	close(b.settled)
	b.settled = make(chan struct{})
}

func (b *budget) replace(payer *account, before, after tokens) {
	refund := b.price.of(before).Minus(b.price.of(after))
	for ; payer != nil; payer = payer.parent {
		payer.used = payer.used.Minus(refund)
	}
	if b.onUsage != nil {
		b.onUsage(b.root.used)
	}
}

// divide opens an account with half of what its parent has left.
func (b *budget) divide(parent *account, name string) *account {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := parent.left()
	return &account{name: name, parent: parent, limit: spec.Usage{Tokens: max(0, left.Tokens/2), SpendMicros: max(0, left.SpendMicros/2)}}
}

func (b *budget) used() spec.Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.root.used
}
