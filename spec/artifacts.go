package spec

import (
	"bytes"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// Limits of files. Sizes and quotas are settings of the server.
const (
	FilePartBytes     = 4 << 20 // every part of a file but its last
	MaxFileBytes      = 64 << 30
	MaxFileNameBytes  = 1024
	MaxAttachments    = 50 // of one message
	MaxFileParents    = 50
	MaxOpenUploads    = 500 // of one person, that are in no message yet
	UploadLifetime    = 24 * time.Hour
	DownloadLifetime  = time.Minute
	PartTimeout       = 10 * time.Minute // for one part to cross the network
	MaxFileWait       = 20 * time.Second
	maxMediaTypeBytes = 255
)

// ArtifactID names a file. Its second half is a hash of the first and of the
// file's room, so that no other room can claim it.
type ArtifactID string

// NewArtifactID returns a fresh ID for a file that is uploaded to domain.
func NewArtifactID(room RoomID, domain string) ArtifactID {
	return artifactID(RandomName(), room, domain)
}

func artifactID(random string, room RoomID, domain string) ArtifactID {
	sum := sha256.Sum256([]byte("parley/artifact/v1\n" + random + "\n" + string(room)))
	return ArtifactID("f_" + random + idEncoding.EncodeToString(sum[:idBytes]) + ":" + domain)
}

var artifactPattern = Pattern(`^f_([0-9a-z]{16})[0-9a-z]{16}:`)

// Valid reports whether id has the form of a file's ID.
func (id ArtifactID) Valid() bool {
	return artifactPattern().MatchString(string(id)) && ValidDomain(DomainOf(id))
}

// In reports whether id is well formed, and was made for room.
func (id ArtifactID) In(room RoomID) bool {
	return id.Valid() && id == artifactID(artifactPattern().FindStringSubmatch(string(id))[1], room, DomainOf(id))
}

// MessageContent is the content of a message or of an edit. The body may be
// empty if there are files. An edit repeats its message's files as they are.
type MessageContent struct {
	Body  string       `json:"body"`
	Files []Attachment `json:"files,omitempty"`
	A2A   *A2AContent  `json:"a2a,omitzero"`
	Ask   *Ask         `json:"ask,omitzero"`
}

// FileManifest describes the bytes that are uploaded. In a C2 or C3 room those are
// ciphertext, and the server is told no name or type.
type FileManifest struct {
	Size      int64  `json:"size" minimum:"0"`
	SHA256    string `json:"sha256" doc:"In lower-case hex."`
	Name      string `json:"name,omitzero"`
	MediaType string `json:"media_type,omitzero" doc:"As the sender declares it."`
}

// Attachment is a file in a message. The message's signature covers it.
type Attachment struct {
	ArtifactID ArtifactID `json:"artifact_id"`
	FileManifest
	Optional bool     `json:"optional,omitzero" doc:"The message is accepted even if the upload is unfinished. Everyone then sees the file as incomplete."`
	Lineage  *Lineage `json:"lineage,omitzero"`
	// Key and PlainSize are set only inside an encrypted event.
	Key       string `json:"key,omitzero" doc:"The age identity that decrypts the file. Only inside an encrypted event."`
	PlainSize int64  `json:"plain_size,omitzero" doc:"Only inside an encrypted event."`
}

// Lineage says what a file was made from, by the harness that sent it.
type Lineage struct {
	Parents     []Parent `json:"parents" doc:"Released files of the same room."`
	Transformer string   `json:"transformer,omitzero" doc:"The program that made it, and its version."`
}

// Parent is a file that another was made from.
type Parent struct {
	ArtifactID ArtifactID `json:"artifact_id"`
	SHA256     string     `json:"sha256"`
}

// FilesOf returns the files in a message's content, encrypted or not.
func FilesOf(content []byte) []Attachment {
	// Nearly no message has any. The name can be spelt only so, or with an escape.
	if !bytes.Contains(content, []byte(`"files"`)) && !bytes.Contains(content, []byte(`\u00`)) {
		return nil
	}
	var message struct {
		Files []Attachment `json:"files"`
	}
	if json.Unmarshal(content, &message) != nil {
		return nil
	}
	return message.Files
}

// SearchText returns what a search finds a message by: its text, and the names of its files.
func SearchText(content []byte) string {
	text := []string{BodyOf(content)}
	for _, file := range FilesOf(content) {
		text = append(text, file.Name)
	}
	return strings.Join(text, "\n")
}

// PartsOf returns how many parts a file of size bytes has.
func PartsOf(size int64) int { return int((size + FilePartBytes - 1) / FilePartBytes) }

// PartSize returns the length of one part, counted from 0, of a file of size bytes.
func PartSize(size int64, part int) int {
	return int(min(FilePartBytes, size-int64(part)*FilePartBytes))
}

var (
	sha256Pattern    = Pattern(`^[0-9a-f]{64}$`)
	mediaTypePattern = Pattern(`^[\w!#$&^.+-]+/[\w!#$&^.+-]+$`)
)

// Check refuses a manifest that does not suit a room of class.
func (m FileManifest) Check(class Class) error {
	switch {
	case m.Size < 0 || m.Size > MaxFileBytes:
		return Errorf(TooLarge, "a file's size is from 0 to %d bytes", MaxFileBytes)
	case !sha256Pattern().MatchString(m.SHA256):
		return Errorf(InvalidRequest, "sha256 must be 64 lower-case hex digits")
	case class != Managed && (m.Name != "" || m.MediaType != ""):
		return Errorf(InvalidRequest, "in an encrypted room a file is encrypted first, and its name and type go inside the message")
	case class != Managed:
		return nil
	case m.MediaType != "" && (len(m.MediaType) > maxMediaTypeBytes || !mediaTypePattern().MatchString(m.MediaType)):
		return Errorf(InvalidRequest, "media_type must read type/subtype, with no parameters")
	}
	return CheckFileName(m.Name)
}

// CheckFileName refuses a name that is a path, or that can disguise its ending.
// The marks that right-to-left names really contain are allowed.
func CheckFileName(name string) error {
	disguises := func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) || r == '\u202d' || r == '\u202e'
	}
	switch {
	case name == "" || name == "." || name == ".." || strings.Contains(name, "/"):
		return Errorf(InvalidRequest, "%.200q is not a file's name: it is empty, or a path", name)
	case len(name) > MaxFileNameBytes:
		return Errorf(TooLarge, "the file's name is longer than %d bytes", MaxFileNameBytes)
	case !utf8.ValidString(name):
		return Errorf(InvalidRequest, "the file's name %.200q is not valid UTF-8; give it another", name)
	case strings.ContainsFunc(name, disguises):
		return Errorf(InvalidRequest, "the file's name %.200q contains a control character or reverses its text; give it another", name)
	}
	return nil
}

// FileState says how far a file has come in one domain.
type FileState string

// The states of a file. Only a released one can be downloaded.
const (
	FileUploading  FileState = "uploading"  // private to its sender
	FileVerified   FileState = "verified"   // whole, and in no message yet
	FileIncomplete FileState = "incomplete" // an optional attachment that is still being uploaded
	FileFetching   FileState = "fetching"   // on its way from a partner
	FileScanning   FileState = "scanning"
	FileReleased   FileState = "released"
	FileHeld       FileState = "held"
	FileErased     FileState = "erased" // told to no member, for whom the file is gone once it is deleted
)

// Settled reports whether there is nothing more to wait for.
func (s FileState) Settled() bool { return s == FileReleased || s == FileHeld || s == FileErased }

// File is a message's file as it stands in this domain.
type File struct {
	Attachment
	RoomID      RoomID       `json:"room_id"`
	EventID     EventID      `json:"event_id"`
	Seq         int64        `json:"seq"`
	Time        time.Time    `json:"time"`
	Sender      Sender       `json:"sender"`
	State       FileState    `json:"state" enum:"incomplete,fetching,scanning,released,held"`
	Reason      HoldReason   `json:"reason,omitzero" doc:"Why it is held."`
	Explanation string       `json:"explanation,omitzero" doc:"The reason, in words."`
	Unscanned   bool         `json:"unscanned,omitzero" doc:"Released without a scan, since only the room's members can read it."`
	Scan        *Scan        `json:"scan,omitzero"`
	Attestation *Attestation `json:"attestation,omitzero" doc:"The scanner's signed statement. Absent in a list."`
}

// NewUpload reserves a file. A repeat with the same key returns the same upload.
type NewUpload struct {
	Key string `json:"key" doc:"The idempotency key, scoped to the sender and room."`
	FileManifest
}

// Upload is a file before it is in a message.
type Upload struct {
	ArtifactID  ArtifactID `json:"artifact_id"`
	State       FileState  `json:"state" enum:"uploading,verified,held"`
	Reason      HoldReason `json:"reason,omitzero"`
	Explanation string     `json:"explanation,omitzero"`
	Missing     []int      `json:"missing" doc:"The parts still to be sent, counted from 0. Each but the last is 4 MiB."`
	ExpiresAt   time.Time  `json:"expires_at"`
}

// OfArtifact is the input of an endpoint that needs only a file.
type OfArtifact struct {
	Artifact ArtifactID `path:"artifact" maxLength:"400"`
}

// FileQuery asks how a file stands.
type FileQuery struct {
	OfArtifact
	Wait bool `query:"wait" doc:"Unless it is released or held, answer when its state changes, or after 20 seconds."`
}

// FileListQuery asks for a page of a room's files.
type FileListQuery struct {
	Room   RoomID `path:"room"`
	Before int64  `query:"before" minimum:"1" doc:"The next of the previous page."`
	Limit  int    `query:"limit" minimum:"1" maximum:"200" default:"50" doc:"Counts messages."`
}

// FilePage is a page of files, the newest message's first.
type FilePage struct {
	Files []File `json:"files"`
	Next  int64  `json:"next,omitzero"`
}

// NewDownload asks for a ticket.
type NewDownload struct {
	OfArtifact
	From int64 `query:"from" minimum:"0" doc:"The byte to start at."`
}

// Download is a ticket that works once, for a minute, and for this harness alone.
type Download struct {
	Ticket    string    `json:"ticket"`
	ExpiresAt time.Time `json:"expires_at"`
}

// PartQuery asks a partner for one part of a file.
type PartQuery struct {
	Artifact ArtifactID `json:"artifact_id"`
	Part     int        `json:"part"`
}

// PartAnswer has the part if the partner has released the file.
type PartAnswer struct {
	State FileState `json:"state"`
	Data  []byte    `json:"data,omitzero"`
}

// FetchPart is how a file's bytes pass between domains.
var FetchPart = PartnerOperation[PartQuery, PartAnswer]{Name: "file.part"}

// The endpoints of files.
var (
	ReserveUpload = Endpoint[ToRoom[NewUpload], Upload]{http.MethodPost, "/v1/rooms/{room}/uploads", "reserveUpload", "Start or resume the upload of a file", AuthToken}
	VerifyUpload  = Endpoint[OfArtifact, Upload]{http.MethodPut, "/v1/uploads/{artifact}/verified", "verifyUpload", "Have an upload read back and checked; repeat while it is uploading", AuthToken}
	CancelUpload  = Endpoint[OfArtifact, Empty]{http.MethodDelete, "/v1/uploads/{artifact}", "cancelUpload", "Give up an upload that is in no message", AuthToken}
	GetFile       = Endpoint[FileQuery, File]{http.MethodGet, "/v1/files/{artifact}", "getFile", "Describe a file and its scan", AuthToken}
	ListFiles     = Endpoint[FileListQuery, FilePage]{http.MethodGet, "/v1/rooms/{room}/files", "listFiles", "List a room's files", AuthToken}
	StartDownload = Endpoint[NewDownload, Download]{http.MethodPost, "/v1/files/{artifact}/downloads", "startDownload", "Get a ticket for one download", AuthToken}
)

// The routes whose bodies are a file's bytes.
var (
	PutPart     = Route{http.MethodPut, "/v1/uploads/{artifact}/parts/{part}", "putPart", "Send one part of an upload", AuthToken}
	GetDownload = Route{http.MethodGet, "/v1/downloads/{ticket}", "getDownload", "Use a ticket, and receive the file", AuthToken}
)
