package console

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"**bold** `a<b`":                       "<strong>bold</strong> <code>a&lt;b</code>",
		"**注意：**请先备份。":                         "<strong>注意：</strong>请先备份。",
		"见**「设置」**页":                           "见<strong>「设置」</strong>页",
		"**Note:**back up":                     "**Note:**back up",
		"三 * 四 * 五":                            "三 * 四 * 五",
		"|a|b|\n|-|-|\n|`x|y`|z|":              "<td><code>x|y</code></td>\n<td>z</td>",
		"```\n|-|-|\n|`x|y`|\n```":             "|`x|y`|",
		"one\ntwo":                             "one<br>",
		"|a|\n|-:|\n|1|":                       `<td align="right">1</td>`,
		"<script>alert(1)</script>":            "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>",
		"a Vec<String> <!-- b -->":             "a Vec&lt;String&gt; &lt;!-- b --&gt;",
		"see https://a.test/?b=1&c":            `<a class="link" rel="noreferrer" href="https://a.test/?b=1&amp;c">https://a.test/?b=1&amp;c</a>`,
		"![chart](https://a.test/c.png)":       `<p><a class="image" rel="noreferrer" href="https://a.test/c.png">chart</a></p>`,
		`[a](<https://a.test/" onclick="b>)`:   `href="https://a.test/%22%20onclick=%22b">`,
		"[a](javascript:b)":                    `<p><span class="link" title="javascript:b">a</span></p>`,
		"<javascript:b>":                       `<p><span class="link" title="javascript:b">javascript:b</span></p>`,
		"[a](/sql?recipe=cost)":                `<p><span class="link" title="/sql?recipe=cost">a</span></p>`,
		"[a]\n\n[a]: https://a.test":           "<p>[a]</p>",
		"```\"><b>\ncode\n```":                 `<code class="language-&quot;&gt;&lt;b&gt;">`,
		strings.Repeat("> ", 40) + "<b>":       "&gt; &lt;b&gt;</pre>",
		strings.Repeat("[a](", 400):            "[a](</pre>",
		strings.Repeat("*a_", 1500):            "*a_</pre>",
		strings.Repeat("|-", 300) + blankLines: "\n</pre>",
	} {
		assert.Contains(t, renderMarkdown(text), want, "%.60q", text)
	}
}

var blankLines = strings.Repeat("\n", 300)
