// Package transcript moves sessions between a store and the world outside it.
//
// [Import] reads what agent programs have written, and bundles from other
// stores. [Export] writes a session as a bundle, as an agent's own transcript,
// or as a page to read. [ResumePrompt] puts recent history before a prompt, for
// an agent that cannot load a session.
//
// [AppendRecords] and [Records] keep the sessions of the Claude Agent SDK, and
// [ChangeItems] and [Items] those of the OpenAI Agents SDK.
package transcript
