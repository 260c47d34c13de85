// Bench puts the same load on Parley, NATS JetStream and Dendrite, and compares them:
//
//	go run ./sytest/bench [--quick] [--json] [--workloads hot,fanout] [--subjects parley-sqlite,jetstream]
//
// Each trial starts a new server on loopback, warms it up, times the load, and
// then fails unless every acknowledged message is read back with its text.
// Subjects take turns within a run, and a figure is the median of the runs. The
// load comes from the same machine, so only ratios taken together mean much.
//
// Every sender and receiver is a different person with a connection of their own.
// A sender has one message in flight. Bodies are made of 8,000 words, drawn by
// Zipf's law.
//
//	single   1 sender
//	spread   64 senders in 16 rooms
//	hot      64 senders in 1 room
//	http     spread, with a request per message; Parley's each carry a DPoP proof
//	fanout   64 senders and 100 receivers, timed until the last delivery is decoded
//	latency  1 sender, one message at a time: from the send until all 100 have it
//	catchup  one reader reads a whole room, again and again; the room has
//	         20,000 messages, or what the subject can write in thrice the duration
//
// These are of Parley alone:
//
//	large    spread, with bodies of 32 KiB
//	lines    20,000 lines through "parley send --lines", from start to exit
//	drain    after spread, the time until the search index has caught up
//	search   then a search for one word, over HTTP
//	page     then a page of 100 events from anywhere in a room, over HTTP
//	relayed  hot, in a room that a partner has a copy of, timed until the copy has it all
//	guests   the same, with the 64 senders at the partner; both are compared with hot
//	transfer a room of 100,000 messages (40,000 if quick) moves to a partner that had none of them
//	frozen   meanwhile, from the freeze until the partner owns the room
//	upload   one file of 1 GB (400 MB if quick): hashed, sent, verified and put in a message
//	scan     then from that message until the file is released
//	download then until the last byte has arrived, and its digest is checked
//	filememory  after those, the most resident memory that the server has had
//	export   "parley legal export" of a million messages (64,000 if quick) as RSMF, from start to exit
//	verify   then "parley verify" of that zip
//	exportmemory, verifymemory  the most resident memory of the server and of the verifier meanwhile
//	sealed   one sender in a sealed room of 100 devices, from plaintext to receipt
//	unsealed the same in a managed room
//	sealedadd, sealedremove  from a change to that roster until its commit is accepted and applied
//	sealedread  a device that joins that room and decrypts all of it
//	restricted, unrestricted, restrictedadd, restrictedremove, restrictedread  those five for a restricted room
//	guard    what a lease adds to a call through the SDK, whose field is bound to a fact
//	guardfacts  the same for a call whose result the guard takes a fact from
//	proxied  what the MCP proxy and its guard add to a tool call
//	brokered from a call under a lease until the answer of a provider on loopback, which the effect worker wrote to
//	outside  from a question to an outside A2A agent, which answers at once, until the answer is read
//	a2a      64 connections start tasks on a published agent, each acknowledged once it is on disk
//	a2abare  the same against a bare a2a-go server, in the benchmark's process, which keeps tasks in memory
//	answer   from a mention until the answer of an exec agent that needs no model arrives
//	supervisor  after its first answer, the resident memory of that agent's supervisor
//	task     from the assignment of a task to that agent until its result has been read
//	relate   the proposal of a relationship, and consent with a software passkey
//	backup   a backup of a server with many messages; restore is its restoration
//
// These have other inputs:
//
//	scripts  spread, in Han characters, Arabic and emoji; scriptsdrain and scriptssearch follow it
//	skewed   64 senders in rooms of 32, 16, 8, 4, 2, 1 and 1
//	threaded hot, with each message in one thread, answering its sender's last
//	threadpage, threadroot  after 100,000 more replies, a page of that thread, and the room's page that has its root
//	mcpsend, mcpread  the send and read tools of "parley mcp", through a supervisor
//
// These are of size. Each runs once, and --size 0.1 makes it a tenth as large; a
// quick run makes it a fiftieth. Pages and searches are at the 95th percentile.
//
//	firstsync  a new device of a member of 1,000 rooms lists them, and syncs from there on a socket
//	resume     their reconnect soon after, having missed 10 messages; fewresume is that of a member of 10 rooms
//	resumeall  the same, having missed one in every room
//	crowdsend, crowdjoin, crowdroster  a send, a join and a page of members in a room of 10,000
//	fewsend, fewjoin, fewroster  the same in a room of 10
//	sockets    the resident memory that each of 10,000 people's idle sockets adds; each is in two rooms
//	idlememory that server's, before they connect
//	reconnect  from telling it to stop until it runs again and every socket has caught up
//	storm      a steady sender's 99th percentile while they all connect; stormidle is that before
//	exporting, exportingidle  the same during the export of a million messages
//	purging, purgingidle  the same while a deleted room of a million is erased; purged is the rate of that
//	filled     spread, among 10 million events in 10,000 rooms of skewed lengths; unfilled is an empty server, in turn with it
//	filling, filleddrain, filledmemory  the rate of those pipelined sends, the index's catching up, and the peak memory
//	filledpage a page of any of those rooms
//	filledsearch, filledsearchtwo, filledsearchnone  a member of 157 of them looks for a word, for two, and for one that nobody wrote
//	filledready, coldpage, coldsearch  a start, and the first 100 pages and searches, each with the page cache dropped
//	soak       30 minutes of sends, sockets, history, search, edits, deletions, joins, files and an agent
//	soakmemory, soakgoroutines, soakwal  medians of its last third; those ending in "first" are of its first
//
// Parley is the built binary with only its rate limits raised, driven through the
// SDK. Its receipts are all verified, after the timed part. JetStream has a stream
// per room in files that it syncs on every write, an ID on each message against
// duplicates, and ordered push consumers, which acknowledge nothing. Dendrite has
// no federation and no rate limits; it runs on both of its databases, and each
// figure is the better of the two. A quick run tries only the one that tends to win,
// and runs the workloads from relayed on only if they are named.
package main
