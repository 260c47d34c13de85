package bundle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"
)

// localHeader comes before each file's name and bytes in a zip.
type localHeader struct {
	Signature                          [4]byte
	Version, Flags, Method, Time, Date uint16
	CRC, Packed, Size                  uint32
	NameBytes, ExtraBytes              uint16
}

const (
	// descriptorFlag means that a file's checksum and sizes follow its bytes, in at most maxDescriptorBytes.
	descriptorFlag     = 1 << 3
	maxDescriptorBytes = 24
	inZip64Field       = 0xffffffff
	// unicodePathField gives a file another name, in the programs that know it.
	unicodePathField = 0x7075
)

// checkLayout refuses a zip that another program would unpack to other files than were
// checked. The directory at its end is what was checked, but many read it from its start.
func checkLayout(r io.ReaderAt, files []*zip.File) error {
	var next, slack int64
	for _, file := range files {
		start := nextRecord(r, next, slack, "PK\x03\x04")
		data, err := file.DataOffset()
		if err != nil || start < 0 || !agrees(io.NewSectionReader(r, start, data-start), file) {
			return fmt.Errorf("the zip's header for %q is not as its directory says", file.Name)
		}
		if !file.Mode().IsRegular() && !strings.HasSuffix(file.Name, "/") {
			return fmt.Errorf("%q is not a plain file", file.Name)
		}
		if next, slack = data+int64(file.CompressedSize64), 0; file.Flags&descriptorFlag != 0 {
			slack = maxDescriptorBytes
		}
	}
	if len(files) > 0 && nextRecord(r, next, slack, "PK\x01\x02") < 0 {
		return fmt.Errorf("the zip has bytes after %q that its directory does not list", files[len(files)-1].Name)
	}
	return nil
}

// nextRecord returns where a signature is, at most slack bytes after an offset, or -1.
func nextRecord(r io.ReaderAt, offset, slack int64, signature string) int64 {
	near := make([]byte, slack+int64(len(signature)))
	n, _ := r.ReadAt(near, offset)
	if at := bytes.LastIndex(near[:n], []byte(signature)); at >= 0 {
		return offset + int64(at)
	}
	return -1
}

// agrees reports whether a section is exactly the local header of a file.
func agrees(section *io.SectionReader, file *zip.File) bool {
	var h localHeader
	if binary.Read(section, binary.LittleEndian, &h) != nil || section.Size() != int64(binary.Size(h))+int64(h.NameBytes)+int64(h.ExtraBytes) {
		return false
	}
	rest := make([]byte, int(h.NameBytes)+int(h.ExtraBytes))
	_, err := io.ReadFull(section, rest) // The file may end before the section does.
	if err != nil || string(rest[:h.NameBytes]) != file.Name || renames(rest[h.NameBytes:]) || renames(file.Extra) {
		return false
	}
	same := func(local uint32, listed uint64) bool {
		return slices.Contains([]uint64{listed, inZip64Field}, uint64(local))
	}
	return h.Method == file.Method && h.Flags == file.Flags && h.Time == file.ModifiedTime && h.Date == file.ModifiedDate && //nolint:staticcheck // These are the raw fields.
		(h.Flags&descriptorFlag != 0 || h.CRC == file.CRC32 && same(h.Packed, file.CompressedSize64) && same(h.Size, file.UncompressedSize64))
}

func renames(extra []byte) bool {
	for len(extra) >= 4 {
		if binary.LittleEndian.Uint16(extra) == unicodePathField {
			return true
		}
		extra = extra[min(len(extra), 4+int(binary.LittleEndian.Uint16(extra[2:]))):]
	}
	return false
}
