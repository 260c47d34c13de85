package spec

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var awkwardTexts = []string{"", "plain", `"quoted" \ /`, "line\nbreak\x00\u2028", "<b>&", "日本語", "مرحبا", "👩‍👩‍👧"}

// fill gives a value to every field that it can reach, so that a new one is tested too.
func fill(random *rand.Rand, v reflect.Value, depth int) {
	text := awkwardTexts[random.IntN(len(awkwardTexts))]
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(TimeOf(1 + random.Int64N(1<<42))))
		return
	case jsontext.Value:
		v.SetBytes(MustEncode(map[string]any{"body": text, "more": []any{1.5, nil, map[string]any{}}}))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(random.IntN(2) == 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(random.Int64())
	case reflect.Uint8:
		v.SetUint(random.Uint64N(256))
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(random, value, depth)
			}
		}
	case reflect.Pointer:
		if depth > 0 && random.IntN(4) > 0 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(random, v.Elem(), depth-1)
		}
	case reflect.Slice, reflect.Array:
		if length := random.IntN(3) * min(depth, 1); v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), length, length))
		}
		for i := range v.Len() {
			fill(random, v.Index(i), depth-1)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(random, key, depth-1)
		fill(random, value, depth-1)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	default:
		panic("fill knows no " + v.Type().String())
	}
}

func mustAgree[T any](t *testing.T, quickly func([]byte, *T) error, mend func(*T)) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var value, strict, quick T
		fill(random, reflect.ValueOf(&value).Elem(), 4)
		mend(&value)
		data := MustEncode(&value)
		if err := json.Unmarshal(data, &strict); err != nil {
			t.Fatal(err)
		}
		if err := quickly(data, &quick); err != nil || !reflect.DeepEqual(strict, quick) {
			t.Fatalf("%s\nwas read as\n%s\nwith the error %v", data, MustEncode(&quick), err)
		}
		if quickly(data[:len(data)-1], new(T)) == nil || quickly(append(data, "{}"...), new(T)) == nil {
			t.Fatalf("%s was taken when cut short, or with more after it", data)
		}
	}
}

func mustAgreeServed[T any](t *testing.T) {
	mustAgree(t, func(data []byte, into *T) error { return DecodeServed(data, into) }, func(*T) {})
}

func TestTheQuickDecoderReadsWhatTheStrictOneDoes(t *testing.T) {
	t.Run("frame", mustAgreeServed[ServerFrame])
	t.Run("history", mustAgreeServed[EventPage])
	t.Run("sync", mustAgreeServed[SyncPage])
	t.Run("receipt", mustAgreeServed[Receipt])
	t.Run("text", mustAgreeServed[TextContent])
	t.Run("envelope", func(t *testing.T) {
		mustAgree(t, DecodeStored, func(e *Envelope) {
			e.Version, e.Critical, e.Actor = Version, nil, Actor{Kind: ActorExternal, Peer: "peer" + e.Actor.Peer}
		})
	})
}
