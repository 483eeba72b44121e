package instancedir

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// sniffBytes is far more than a login holds.
const sniffBytes = 1 << 20

var (
	// loginName matches the files in which agents keep a login, and their backups of them.
	loginName = regexp.MustCompile(`^(\.credentials|auth|mcp-auth|oauth_creds|\.claude)\.json(\.|$)`)
	// credentialKey and refreshKey match the names of members, however an agent spells them.
	credentialKey = regexp.MustCompile(`(?i)^(access|refresh)([_-]?token)?$|api[_-]?key$|^key$`)
	refreshKey    = regexp.MustCompile(`(?i)refresh[_-]?token(@.*)?$`)
	// refreshLine matches a refresh token in TOML, YAML or an .env file, after its name.
	refreshLine = regexp.MustCompile(`(?im)^([ \t]*(?:export |- )?[\w.-]*refresh[_-]?token[ \t]*[=:][ \t]*["']?)[^\s"'#]+`)

	jsonString = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`)
)

// member is a member of a JSON object, at any depth, whose value is a string that is not empty.
type member struct {
	key, value string
	start      int // of the value, inside its quotes
}

// members goes by the strings alone, so it also reads a file that is torn or has comments.
func members(content []byte) (found []member) {
	literals := jsonString.FindAllIndex(content, -1)
	for i := 1; i < len(literals); i++ {
		key, value := literals[i-1], literals[i]
		m := member{value: string(content[value[0]+1 : value[1]-1]), start: value[0] + 1}
		_ = json.Unmarshal(content[key[0]:key[1]], &m.key) // one that is malformed matches nothing
		if m.value != "" && string(bytes.TrimSpace(content[key[1]:value[0]])) == ":" {
			found = append(found, m)
		}
	}
	return found
}

// withoutRefreshTokens empties them and keeps every other byte. Their keys stay
// because Codex refuses a file without one. The content decides, not the file's
// name, so any agent's login is covered.
func withoutRefreshTokens(content []byte) []byte {
	all := members(content)
	// OpenCode and pi have "access" and "refresh". For GitHub, OpenCode puts one
	// token in both, which is never refreshed, and sends the second.
	access := map[string]bool{}
	for _, m := range all {
		access[m.value] = access[m.value] || m.key == "access"
	}
	isLogin := bytes.Contains(content, []byte(`"access"`)) // in settings, "refresh" means something else

	var out []byte
	from := 0
	for _, m := range all {
		if refreshKey.MatchString(m.key) || m.key == "refresh" && isLogin && !access[m.value] {
			out = append(out, content[from:m.start]...)
			from = m.start + len(m.value)
		}
	}
	return refreshLine.ReplaceAll(append(out, content[from:]...), []byte("$1"))
}

// Sniff reports whether a file is an agent's login, by its name and content. It
// returns a reader of all that r held.
func Sniff(name string, r io.Reader) (isLogin bool, whole io.Reader, _ error) {
	if !loginName.MatchString(path.Base(name)) {
		return false, r, nil
	}
	head, err := io.ReadAll(io.LimitReader(r, sniffBytes))
	isLogin = slices.ContainsFunc(members(head), func(m member) bool { return credentialKey.MatchString(m.key) })
	return isLogin, io.MultiReader(bytes.NewReader(head), r), err
}

// expiry returns when a login's access token expires, or the zero time.
func expiry(content []byte) time.Time {
	var login struct {
		Claude struct{ ExpiresAt float64 } `json:"claudeAiOauth"`
		Codex  struct {
			Access string `json:"access_token"`
		} `json:"tokens"`
		Gemini float64 `json:"expiry_date"`
	}
	content = bytes.TrimPrefix(content, byteOrderMark)
	_ = json.Unmarshal(content, &login) // what is not there stays zero
	return unixTime(cmp.Or(login.Claude.ExpiresAt/1000, jwtExpiry(login.Codex.Access), login.Gemini/1000, lastExpiry(content)/1000))
}

// lastExpiry is for OpenCode and pi, which keep a login for each provider. Which
// is in use is not known, so it says when the last one ends, or 0 if one never does.
func lastExpiry(content []byte) (millis float64) {
	var providers map[string]struct{ Expires float64 }
	_ = json.Unmarshal(content, &providers)
	for _, p := range providers {
		if p.Expires == 0 {
			return 0
		}
		millis = max(millis, p.Expires)
	}
	return millis
}

func jwtExpiry(token string) (seconds float64) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return 0
	}
	var claims struct{ Exp float64 }
	payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	_ = json.Unmarshal(payload, &claims)
	return claims.Exp
}

// unixTime returns the zero time for a value that RFC 3339 cannot express.
func unixTime(seconds float64) time.Time {
	const year10000 = 253402300800
	if seconds <= 0 || seconds >= year10000 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}
