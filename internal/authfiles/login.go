package authfiles

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	loginDepth = 3       // how deep in a file the known formats keep a token
	sniffBytes = 1 << 20 // far more than a login holds
)

// login is what a file holds in the formats that we know:
//
//	Claude  {"claudeAiOauth": {"refreshToken", "accessToken", "expiresAt"}, "mcpOAuth": {NAME: {"refreshToken", "accessToken"}}}
//	Codex   {"tokens": {"refresh_token", "access_token"}, "OPENAI_API_KEY"}
//
// The content decides, not the file's name, so any spec that lists one is covered.
type login struct {
	refreshTokens []span
	expiresAt     time.Time
	hasAccess     bool // there is an access token or an API key
}

type span struct{ start, end int }

// Sniff reports whether a file is Claude's or Codex's login, by its name and
// content. It returns a reader of all that r held.
func Sniff(name string, r io.Reader) (isLogin bool, whole io.Reader, _ error) {
	if base := path.Base(name); base != ".credentials.json" && base != "auth.json" {
		return false, r, nil
	}
	head, err := io.ReadAll(io.LimitReader(r, sniffBytes))
	l := scanLogin(head)
	return l.hasAccess || len(l.refreshTokens) > 0, io.MultiReader(bytes.NewReader(head), r), err
}

// scanLogin reads as far as content is JSON, so a token in a torn file is still found.
func scanLogin(content []byte) login {
	var l login
	body := bytes.TrimPrefix(content, byteOrderMark)
	l.scanObject(body, len(content)-len(body), nil)
	return l
}

// scanObject visits the members of an object that starts at offset in the file.
func (l *login) scanObject(data []byte, offset int, keys []string) {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return
	}
	for dec.More() {
		token, _ := dec.Token()
		key, ok := token.(string)
		if !ok {
			return
		}
		member := slices.Concat(keys, []string{key})
		value := bytes.TrimLeft(data[dec.InputOffset():], ": \t\r\n")
		start := offset + len(data) - len(value)
		if len(member) < loginDepth {
			l.scanObject(value, start, member)
		}
		var raw json.RawMessage
		if dec.Decode(&raw) != nil {
			return
		}
		l.note(member, raw, start)
	}
}

func (l *login) note(keys []string, value json.RawMessage, start int) {
	if len(keys) == 3 && keys[0] == "mcpOAuth" {
		keys = []string{keys[0], keys[2]}
	}
	isSet := value[0] == '"' && len(value) > len(`""`)
	switch strings.Join(keys, ".") {
	case "claudeAiOauth.refreshToken", "mcpOAuth.refreshToken", "tokens.refresh_token":
		if isSet {
			l.refreshTokens = append(l.refreshTokens, span{start + 1, start + len(value) - 1})
		}
	case "claudeAiOauth.expiresAt":
		var millis float64
		if json.Unmarshal(value, &millis) == nil {
			l.expiresAt = unixTime(millis / 1000)
		}
	case "tokens.access_token":
		l.expiresAt = jwtExpiry(value)
		fallthrough
	case "claudeAiOauth.accessToken", "mcpOAuth.accessToken", "OPENAI_API_KEY":
		l.hasAccess = l.hasAccess || isSet
	}
}

// blank empties the refresh tokens and keeps every other byte. The keys stay
// because Codex refuses a file without one.
func (l *login) blank(content []byte) []byte {
	var out []byte
	from := 0
	for _, token := range l.refreshTokens {
		out = append(out, content[from:token.start]...)
		from = token.end
	}
	return append(out, content[from:]...)
}

func jwtExpiry(value json.RawMessage) time.Time {
	parts := strings.Split(string(value), ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	var claims struct {
		Exp float64 `json:"exp"`
	}
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return time.Time{}
	}
	return unixTime(claims.Exp)
}

// unixTime returns the zero time for a value that RFC 3339 cannot express.
func unixTime(seconds float64) time.Time {
	const year10000 = 253402300800
	if seconds <= 0 || seconds >= year10000 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}
