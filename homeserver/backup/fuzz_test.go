package backup

import (
	"bytes"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/internal/store"
)

func FuzzAnArchiveIsReadExactlyOrRefused(f *testing.F) {
	f.Add([]byte("rows"), uint16(0), uint8(0), []byte(nil))
	f.Add([]byte("rows"), uint16(15), uint8(1), []byte("01"))
	f.Fuzz(func(t *testing.T, content []byte, from uint16, length uint8, inserted []byte) {
		var file bytes.Buffer
		writer, err := newArchiveWriter(&file, "a.test", key)
		require.NoError(t, err)
		require.NoError(t, writer.add("tables/things/0", content))
		require.NoError(t, writer.finish(key))
		whole := file.Bytes()
		start := int(from) % (len(whole) + 1)
		edited := slices.Concat(whole[:start], inserted, whole[min(len(whole), start+int(length)):])

		var got []byte
		err = readArchive(bytes.NewReader(edited), key, func(_ string, data []byte) error {
			got = append(got, data...)
			return nil
		})
		require.Equal(t, bytes.Equal(edited, whole), err == nil, err)
		require.True(t, err != nil || bytes.Equal(got, content))
	})
}

func FuzzRowsReadBack(f *testing.F) {
	f.Add([]byte("[9007199254740993,\"é\\u0000\",\"AP8=\",true]\n[null,\"\",\"\",null]\n"))
	table := store.Layout{Columns: []store.Column{{Type: store.Integer}, {Type: store.Text}, {Type: store.Blob}, {Type: store.Boolean}}}
	f.Fuzz(func(t *testing.T, piece []byte) {
		rows, err := parseRows(table, piece)
		if err != nil {
			return
		}
		var written bytes.Buffer
		for _, row := range rows {
			cells, _ := cellsOf(table)
			for i, value := range row {
				require.NoError(t, cells[i].(cell).Scan(value))
			}
			require.NoError(t, json.MarshalWrite(&written, cells))
		}
		again, err := parseRows(table, written.Bytes())
		require.NoError(t, err)
		require.Equal(t, rows, again)
	})
}
