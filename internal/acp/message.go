package acp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// maxLinkedBytes is the largest linked file that is copied into the store. The agent can read a larger one where it is.
const maxLinkedBytes = 32 << 20

// message is a prompt's blocks as the runner takes them: one text, and files.
type message struct {
	body strings.Builder
	// quoted are the embedded texts, which follow the body.
	quoted  strings.Builder
	attach  []store.NewAttachment
	files   []*os.File
	notices []string
}

// readMessage converts a prompt. The caller must close the result, even with an error.
func readMessage(blocks []sdk.ContentBlock) (*message, error) {
	m := new(message)
	for i, block := range blocks {
		// An editor cuts a sentence at each link, so only two texts need parting.
		if i > 0 && block.Text != nil && blocks[i-1].ResourceLink == nil && blocks[i-1].Resource == nil && m.body.Len() > 0 {
			m.body.WriteString("\n\n")
		}
		if err := m.add(block); err != nil {
			return m, fault.Invalidf("prompt[%d]: %w", i, err)
		}
		if len(m.attach) > store.MaxAttachments { // before it opens any more
			return m, fault.TooLargef("the prompt has more than %d attachments, which is the limit", store.MaxAttachments)
		}
	}
	return m, nil
}

func (m *message) text() string { return m.body.String() + m.quoted.String() }

func (m *message) close() {
	for _, f := range m.files {
		f.Close()
	}
}

func (m *message) add(block sdk.ContentBlock) error {
	switch {
	case block.Text != nil:
		m.body.WriteString(block.Text.Text)
	case block.Image != nil:
		return m.addData(imageName(*block.Image), block.Image.Data)
	case block.ResourceLink != nil:
		return m.addLink(block.ResourceLink.Name, block.ResourceLink.Uri)
	case block.Resource != nil:
		return m.addResource(block.Resource.Resource)
	default:
		return errors.New("only text, image, resource and resource_link blocks are supported")
	}
	return nil
}

func (m *message) addData(name, encoded string) error {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return fmt.Errorf("its data is not base64: %w", err)
	}
	if len(data) == 0 {
		return errors.New("it has no data")
	}
	m.attach = append(m.attach, store.NewAttachment{Name: name, Content: bytes.NewReader(data)})
	return nil
}

// addLink attaches a file of this machine, and fetches nothing else. The link
// stays in the text, as the agent may be meant to change the file itself.
func (m *message) addLink(name, uri string) error {
	if uri == "" {
		return errors.New("it has no uri")
	}
	m.mention(cmp.Or(name, baseName(uri)), uri)
	local, ok := localPath(uri)
	if !ok {
		return nil
	}
	info, err := os.Stat(local)
	if err == nil && !info.Mode().IsRegular() {
		return nil
	}
	if err == nil && info.Size() > maxLinkedBytes {
		m.notices = append(m.notices, fmt.Sprintf("the agent gets only the link to %.600q, which is over %d MiB", local, maxLinkedBytes>>20))
		return nil
	}
	file, err := os.Open(local)
	if err != nil {
		m.notices = append(m.notices, fmt.Sprintf("the agent gets only the link to a file that cannot be read: %.600s", err))
		return nil
	}
	m.files = append(m.files, file)
	m.attach = append(m.attach, store.NewAttachment{Name: filepath.Base(local), Content: file})
	return nil
}

func (m *message) addResource(r sdk.EmbeddedResourceResource) error {
	if blob := r.BlobResourceContents; blob != nil {
		m.mention(baseName(blob.Uri), blob.Uri)
		return m.addData(baseName(blob.Uri), blob.Blob)
	}
	text := r.TextResourceContents
	if text == nil {
		return errors.New("its resource has neither text nor blob")
	}
	m.mention(baseName(text.Uri), text.Uri)
	fmt.Fprintf(&m.quoted, "\n\n%s:\n%s", text.Uri, codeBlock(text.Text))
	return nil
}

// mention writes a Markdown link where its block stood.
func (m *message) mention(name, uri string) {
	if body := m.body.String(); body != "" && !strings.ContainsAny(body[len(body)-1:], " \t\n") {
		m.body.WriteByte(' ')
	}
	fmt.Fprintf(&m.body, "[%s](%s)", name, uri)
}

// localPath returns the path in a file URI that names no other host.
func localPath(uri string) (string, bool) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Host != "" && u.Host != "localhost" {
		return "", false
	}
	if drive := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(drive) != "" {
		return filepath.FromSlash(drive), true
	}
	return filepath.FromSlash(u.Path), u.Path != ""
}

// baseName returns the last part of a URI's path.
func baseName(uri string) string {
	u, err := url.Parse(uri)
	if err != nil || strings.Trim(u.Path, "/") == "" {
		return "resource"
	}
	return path.Base(u.Path)
}

// imageName ends in an extension, by which an agent's tools know an image.
func imageName(image sdk.ContentBlockImage) string {
	if image.Uri != nil && path.Ext(baseName(*image.Uri)) != "" {
		return baseName(*image.Uri)
	}
	subtype, _, _ := strings.Cut(path.Base(cmp.Or(image.MimeType, "bin")), "+")
	return "image." + subtype
}
