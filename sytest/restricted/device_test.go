package restricted_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hpke"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// device speaks the protocol by hand, so that it can keep a key too long, or ask for one that it should not have.
type device struct {
	*sdk.Client
	t       *testing.T
	address spec.Address
}

type roomKey struct {
	spec.RoomKey
	secret []byte
}

func deviceOf(t *testing.T, client *sdk.Client) device {
	return device{client, t, rig.MustCall(t, client, spec.GetSelf, nil).Person.Address()}
}

func (d device) request(room spec.RoomID, from spec.RoomKeyID) (spec.KeyRequest, hpke.PrivateKey) {
	return rig.MustRequestKeys(d.t, d.Client, d.address, room, from)
}

func (d device) submitRequest(room spec.RoomID, request spec.KeyRequest) (spec.RoomKeys, error) {
	return sdk.Call(d.t.Context(), d.Client, spec.ReleaseKeys, &spec.ToRoom[spec.KeyRequest]{Room: room, Body: request})
}

func (d device) keys(room spec.RoomID, from spec.RoomKeyID) ([]roomKey, error) {
	request, private := d.request(room, from)
	answer, err := d.submitRequest(room, request)
	return unwrap(d.t, private, room, answer), err
}

func unwrap(t *testing.T, private hpke.PrivateKey, room spec.RoomID, answer spec.RoomKeys) (keys []roomKey) {
	t.Helper()
	for _, key := range answer.Keys {
		secret, err := hpke.Open(private, hpke.HKDFSHA256(), hpke.AES128GCM(), spec.RoomKeyInfo(room, key.ID), key.Wrapped)
		require.NoError(t, err)
		keys = append(keys, roomKey{key, secret})
	}
	return keys
}

func (d device) current(room spec.RoomID) roomKey {
	d.t.Helper()
	keys, err := d.keys(room, "")
	require.NoError(d.t, err)
	return keys[0]
}

// gets reports whether the device is given a key when it asks for it.
func (d device) gets(room spec.RoomID, key roomKey) bool {
	d.t.Helper()
	keys, err := d.keys(room, key.ID)
	require.NoError(d.t, err)
	if len(keys) > 0 && !bytes.Equal(keys[0].secret, key.secret) {
		d.t.Errorf("asked for the key of epoch %d, and got another", key.Epoch)
	}
	return len(keys) > 0
}

func (d device) aead(key roomKey) cipher.AEAD {
	block, err := aes.NewCipher(key.secret)
	require.NoError(d.t, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	require.NoError(d.t, err)
	return aead
}

func (d device) seal(room spec.RoomID, key roomKey, text string) (spec.Submission, spec.Ciphertext) {
	sent, content := sdk.Message(text), spec.Ciphertext{Epoch: key.Epoch}
	content.Binding = content.Bind(room, d.address, sent)
	id, err := hex.DecodeString(string(key.ID))
	require.NoError(d.t, err)
	padded := append(bytes.Clone(sent.Content), bytes.Repeat([]byte(" "), spec.MinPaddedBytes-len(sent.Content))...)
	content.Ciphertext = d.aead(key).Seal(id, nil, padded, content.Binding[:])
	sent.Content = spec.MustEncode(content)
	return sent, content
}

func (d device) say(room spec.RoomID, key roomKey, text string) error {
	sent, _ := d.seal(room, key, text)
	_, err := d.Submit(d.t.Context(), room, sent)
	return err
}

// speak says something under the current key, and returns that.
func (d device) speak(room spec.RoomID, text string) roomKey {
	d.t.Helper()
	key := d.current(room)
	require.NoError(d.t, d.say(room, key, text))
	return key
}

func (d device) opens(key roomKey, content spec.Ciphertext) bool {
	_, err := d.aead(key).Open(nil, nil, content.Ciphertext[spec.RoomKeyIDBytes:], content.Binding[:])
	return err == nil
}
