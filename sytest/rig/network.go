package rig

import (
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"

	"parley/spec"
)

// Fate is what a [Network] does with one request.
type Fate int

// The fates. To its sender, a request that is lost or held looks the same: the connection closes.
const (
	Deliver    Fate = iota
	Lose            // the gateway never sees it
	LoseAnswer      // it is carried out
	Duplicate       // the gateway gets it twice, and the sender gets the second answer
	Hold            // the gateway gets it after the next one that it is given, or at [Network.Release]
)

// Packet is a request on its way to a gateway.
type Packet struct {
	spec.PartnerHead
	Body []byte
}

// Network is an HTTP proxy in front of a domain's gateway, which a test can make faulty.
type Network struct {
	URL string

	gateway   string
	transport http.Transport

	mu   sync.Mutex
	rule func(Packet) Fate
	held []Packet
}

func mustNetwork(t testing.TB, gateway string) *Network {
	n := &Network{gateway: "http://" + gateway}
	n.transport.MaxIdleConnsPerHost = 64
	server := httptest.NewServer(http.HandlerFunc(n.carry))
	t.Cleanup(server.Close)
	n.URL = server.URL
	n.Heal()
	return n
}

// Set has rule decide each request's fate from now on. Its calls do not overlap.
func (n *Network) Set(rule func(Packet) Fate) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rule = rule
}

// Heal delivers every request from now on.
func (n *Network) Heal() { n.Set(func(Packet) Fate { return Deliver }) }

// Cut loses every request from now on.
func (n *Network) Cut() { n.Set(func(Packet) Fate { return Lose }) }

// Shake delivers half of the requests, and gives the others any other fate.
func (n *Network) Shake(seed uint64) {
	dice := rand.New(rand.NewPCG(seed, 0))
	n.Set(func(Packet) Fate { return Fate(max(0, dice.IntN(8)-3)) })
}

// Release hands the gateway the requests that are held, newest first, and waits for its answers.
func (n *Network) Release() {
	n.mu.Lock()
	held := n.held
	n.held = nil
	n.mu.Unlock()
	for i := range held {
		n.deliver(held[len(held)-1-i], httptest.NewRecorder())
	}
}

func (n *Network) decide(packet Packet) Fate {
	n.mu.Lock()
	defer n.mu.Unlock()
	fate := n.rule(packet)
	if fate == Hold {
		n.held = append(n.held, packet)
	}
	return fate
}

func (n *Network) carry(w http.ResponseWriter, r *http.Request) {
	head, headErr := spec.ParsePartnerHead(r.Header, path.Base(r.URL.Path), 0)
	body, bodyErr := io.ReadAll(r.Body)
	if headErr != nil || bodyErr != nil {
		panic(http.ErrAbortHandler)
	}
	packet := Packet{head, body}
	fate := n.decide(packet)
	if fate == LoseAnswer || fate == Duplicate {
		n.deliver(packet, httptest.NewRecorder())
	}
	if fate != Deliver && fate != Duplicate || !n.deliver(packet, w) {
		panic(http.ErrAbortHandler)
	}
	n.Release()
}

func (n *Network) deliver(packet Packet, w http.ResponseWriter) (answered bool) {
	request, _ := http.NewRequest(http.MethodPost, n.gateway+spec.PartnerPath+packet.Operation, bytes.NewReader(packet.Body)) // Its parts have been checked.
	request.Header = packet.Header()
	response, err := n.transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, err = io.Copy(w, response.Body)
	return err == nil
}

// Recording keeps the bodies of requests. Its zero value is empty.
type Recording struct{ bodies output }

// Keep is a rule for [Network.Set] that records and delivers every request.
func (r *Recording) Keep(packet Packet) Fate {
	_, _ = r.bodies.Write(packet.Body)
	return Deliver
}

// Bytes returns all that has been recorded.
func (r *Recording) Bytes() []byte { return []byte(r.bodies.String()) }
