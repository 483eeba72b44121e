//go:build unix

package model

import (
	"archive/tar"
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stemma-store/stemma/store"
)

// secret is in some of the entries and files that the steps draw.
const secret = "made-up-secret"

func holdsSecret(e store.Entry) bool { return strings.Contains(e.Content, secret) }

func (m *machine) redact(t *rapid.T) {
	m.expect(t, nil, errOf(m.Redact(m.ctx, store.RedactParams{Secret: secret})))
	var paths []path
	for _, s := range m.sessions {
		if slices.ContainsFunc(s.tree, func(p path) bool { return holdsSecret(p.last()) }) {
			for agent, b := range s.bindings {
				s.bindings[agent] = binding{b.native, "the secret"}
			}
		}
		paths = append(append(paths, s.head), s.tree...)
		for name, content := range s.files {
			if strings.Contains(content, secret) {
				s.files[name], s.redacted[name] = strings.ReplaceAll(content, secret, store.RedactedMark), true
			}
		}
		s.forgetSignatures(m.running(s))
	}
	for _, turn := range m.turns {
		paths = append(paths, turn.prompt, turn.base)
	}
	for _, p := range paths {
		for i := range p {
			p[i].Content = strings.ReplaceAll(p[i].Content, secret, store.RedactedMark)
		}
	}
}

// snapshot records a tree that has one or two files, and may prune the others.
func (m *machine) snapshot(t *rapid.T) {
	s := m.find(m.drawID(t))
	if s == nil {
		return
	}
	tree := fstest.MapFS{}
	for _, name := range draw(t, "paths", []string{"a"}, []string{"a", "d/b"}, []string{"d"}) {
		tree[name] = &fstest.MapFile{Data: []byte(draw(t, "content", "one", m.newName(), "key "+secret))}
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, errors.Join(w.AddFS(tree), w.Close()))
	p := store.SnapshotFilesParams{SessionID: s.id, Tar: &archive, Prune: oneIn(t, 2, "prune")}
	m.expect(t, nil, errOf(m.SnapshotFiles(m.ctx, p)))

	leftAlone := func(name string) bool {
		return strings.Contains(s.files[name], store.RedactedMark) || s.files[name] == "" && s.redacted[name]
	}
	for name := range tree {
		if leftAlone(name) {
			delete(tree, name)
		}
	}
	for name := range s.files {
		displaced := name == "d" && tree["d/b"] != nil || name == "d/b" && tree["d"] != nil
		if displaced || p.Prune && !leftAlone(name) {
			delete(s.files, name)
		}
	}
	for name, file := range tree {
		s.files[name] = string(file.Data)
	}
}
