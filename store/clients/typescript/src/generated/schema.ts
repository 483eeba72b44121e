// Generated from the OpenAPI document by `npm run generate`. Do not edit.

export interface paths {
    "/healthz": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Check that the store is working; needs no token
         * @description Answers 503 if the store cannot be read, or has stopped writing because of damage or a newer version. The cause goes only to the log.
         */
        get: operations["health"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/approvals": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List the tool calls that wait for a person, oldest first
         * @description Lists those that are pending, unless all is set. To hear of each as it is asked for, follow the feed for approval_requested.
         */
        get: operations["list-approvals"];
        put?: never;
        /**
         * Ask a person about a tool call in a host's own turn
         * @description For a host that runs its own turns. It returns at once: wait for the answer with get-approval, and go on renewing the turn. A call that check-tool found to be a duplicate gets 409.
         */
        post: operations["request-approval"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/approvals/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get an approval, or wait for its answer
         * @description Returns the approval as it stands. With wait_seconds, it first waits for it to be no longer pending.
         */
        get: operations["get-approval"];
        put?: never;
        /**
         * Allow or deny a tool call
         * @description The first answer wins. A later one, or one after the deadline or the turn's end, gets 409 with what happened.
         */
        post: operations["decide-approval"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/backups": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Write a verified copy of the database into the home's backups directory
         * @description Copies the database while writes go on, and checks the copy before it gets its name. It holds no instance, configuration or token.
         */
        post: operations["backup"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/channels": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List channels
         * @description Lists channels in order of scope and id.
         */
        get: operations["list-channels"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/channels/{channel}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get a channel
         * @description Returns a channel and the session that it points at.
         */
        get: operations["get-channel"];
        /**
         * Point a channel at a session, or label it
         * @description Points a channel at an existing session, making the channel if need be. The cron tasks that deliver to it go along in the same commit.
         */
        put: operations["set-channel"];
        post?: never;
        /**
         * Remove a channel and leave its session
         * @description Removes a channel. Its session stays, and opening the channel again makes a new one.
         */
        delete: operations["close-channel"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/channels/{channel}/bindings": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List the native ids of a channel's session
         * @description Returns the native session of each agent that has one for the session that the channel points at.
         */
        get: operations["list-channel-bindings"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/channels/{channel}/bindings/{agent}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get an agent's native id for a channel
         * @description Returns an agent's own id for the channel's session, and whether the agent can still resume it.
         */
        get: operations["get-channel-binding"];
        /**
         * Bind an agent's native id to a channel, opening it if need be
         * @description Records an agent's own id for the channel's session. A channel that does not exist is opened in the same commit.
         */
        put: operations["set-channel-binding"];
        post?: never;
        /**
         * Unbind an agent's native id from a channel
         * @description Forgets an agent's own id for the channel's session, so that its next turn is given the history again.
         */
        delete: operations["delete-channel-binding"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/channels/{channel}/entries": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Read a page of a channel's history, oldest first
         * @description Returns part of the history of the session that a channel points at. Follow next until it is absent.
         */
        get: operations["list-channel-entries"];
        put?: never;
        /**
         * Append entries to a channel's session
         * @description Adds entries to the session that a channel points at, opening the channel if need be and bringing an archived session back. A user message with an author may be added while a turn runs, and then follows that turn.
         */
        post: operations["append-channel-entries"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/channels/{channel}/open": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Get a channel, creating it and its session if need be
         * @description Returns a channel, first making it and a session for it if it does not exist. Callers that race all get the same session.
         */
        post: operations["open-channel"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/channels/{channel}/reset": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Point a channel at a new, empty session
         * @description Starts a channel's conversation again in a new session, which has the old one's agent, model, system prompt and directory. The old session stays.
         */
        post: operations["reset-channel"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/channels/{channel}/rewind": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Move the head of a channel's session
         * @description Moves the head of the session that a channel points at, as for a bridge's /undo. Nothing is lost.
         */
        post: operations["rewind-channel"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/channels/{channel}/why": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Tell the story of each channel that has this id or label
         * @description Explains how a channel came to be as it is, across all the sessions that it has had. The sentences are for people, and may change.
         */
        get: operations["why-channel"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/compact": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Have the agent summarise a conversation
         * @description Takes a turn in which the agent summarises the conversation, and stores the reply as a compaction. Later turns start from it, and the history keeps everything. The answer is as for run.
         */
        post: operations["compact"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/ack": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Acknowledge a claimed fire
         * @description Ends an attempt at a fire. Repeating the call changes nothing. Once the fire has been offered to someone else, the answer is lease_lost.
         */
        post: operations["ack-fire"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/claim": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Lease due fires; delivery is at least once
         * @description Leases due fires to the caller, the longest due first. A fire that is not acknowledged is offered again, with the same key. A task has at most one open fire.
         */
        post: operations["claim-fires"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/next": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Preview the times at which an expression fires
         * @description Works out when an expression would fire, with no jitter. It stores nothing.
         */
        get: operations["next-cron-times"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/renew": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Extend a claim's lease
         * @description Keeps a claimed fire from being offered to anyone else.
         */
        post: operations["renew-fire"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/tasks": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List all cron tasks, oldest first
         * @description Lists the tasks of every session, paused and ended ones too.
         */
        get: operations["list-cron-tasks"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/tasks/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get a cron task
         * @description Returns a task, with the time at which it next fires.
         */
        get: operations["get-cron-task"];
        put?: never;
        post?: never;
        /**
         * Remove a task and its fires
         * @description Removes a task and the record of its fires. Its session stays.
         */
        delete: operations["delete-cron-task"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/tasks/{id}/fires": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List a task's fires and their outcomes, newest first
         * @description Lists a task's fires. A task keeps its last 1,000.
         */
        get: operations["list-fires"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/tasks/{id}/outlook": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Say what a task is doing, and when it will next fire
         * @description Forecasts what claims will do with a task, by the rules that they follow: its jitter, its expiry, its policy for missed times and the back-off of a fire that has failed.
         */
        get: operations["get-cron-outlook"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/tasks/{id}/pause": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Stop a task from firing
         * @description Stops a task from firing until it is resumed. A fire that is already claimed can still be acknowledged.
         */
        post: operations["pause-cron-task"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cron/tasks/{id}/resume": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Let a paused task fire again, from now on
         * @description Lets a paused task fire again. The times that passed meanwhile are not made up, except for a task that fires once.
         */
        post: operations["resume-cron-task"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/cursors/{scope}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get a scope's place in its chat feed
         * @description Returns what a host last stored as its place in a chat service's feed. The value is empty until it is first set.
         */
        get: operations["get-cursor"];
        /**
         * Set a scope's place in its chat feed
         * @description Stores a host's place in a chat service's feed. Move it only past messages that have all finished: delivering the rest again is safe.
         */
        put: operations["set-cursor"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/doctor": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Check the store, and repair what is safe if asked
         * @description Checks the database and the home while writes go on. What is wrong is in the result, not an error. If writes were stopped for damage and the file is sound, it lets them go on.
         */
        post: operations["doctor"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/feed": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Follow events and new entries
         * @description Sends what any process commits, in order, as server-sent events. Each event's id is its position, so a client that reconnects misses nothing. A position that the feed no longer holds is 410.
         */
        get: operations["follow-feed"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/feed/items": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Read a page of the feed
         * @description Returns the items after a position, and can wait for some. A position that the feed no longer holds is 410.
         */
        get: operations["read-feed"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/import": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Import the body: a transcript, a bundle, a channel map, or a zip archive of an agent's home
         * @description Reads sessions from the body, of up to 128 MiB. Importing the same source again adds only what is new. It is an error only if nothing went in; otherwise the report names what did not.
         */
        post: operations["import"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/instances": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List instances
         * @description Lists instances, the newest first.
         */
        get: operations["list-instances"];
        put?: never;
        /**
         * Make an agent's private home, or refresh its auth files
         * @description Makes a private directory on the server for an agent, and copies in the user's auth files. For an instance that exists, it copies them again and keeps the agent's state.
         */
        post: operations["prepare-instance"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/instances/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get an instance
         * @description Returns an instance, and how to point a process or a container at it.
         */
        get: operations["get-instance"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/instances/{id}/stop": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Record that an instance has stopped, and perhaps destroy it
         * @description Records a stop; it ends no process. The directory stays, so that the agent can resume, unless destroy or the reason says otherwise.
         */
        post: operations["stop-instance"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/prune": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Delete the sessions that are past a limit on age, count or size
         * @description Deletes the least recently used sessions and gives their space back. It needs at least one limit. It spares a session that has a channel, a cron task or a running turn.
         */
        post: operations["prune"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/records": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Read a page of a log's records, as they were sent
         * @description Returns the records in the order in which they came, with those on branches that the SDK has left. A log that was never written gets 404, and a page that it no longer has gets 409.
         */
        get: operations["list-records"];
        put?: never;
        /**
         * Append a batch of the Claude Agent SDK's records, all or none
         * @description The records become entries, as in an import; one that cannot be decoded is kept too. A record whose uuid the log has is left out. The first batch makes the session, which takes native_id as its id if that is free.
         */
        post: operations["append-records"];
        /**
         * Delete a record log, with its session
         * @description A main log takes those of its subpaths along. A key that has no log is no error.
         */
        delete: operations["delete-records"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/records/logs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List record logs
         * @description Lists them in order of their keys, and reads no records.
         */
        get: operations["list-record-logs"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/records/summary": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /**
         * Keep a client's summary of a record log
         * @description The summary is given back by list-record-logs for as long as the log has the records that it was made from. It gets 409 if they have changed since they were read.
         */
        put: operations["put-record-summary"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/redact": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Remove a secret from all history
         * @description Replaces a secret in all stored text and files, for every fork at once, and then rewrites the database so that no trace is left. Other writes wait for that. If it is cut short, calling it again finishes the job.
         */
        post: operations["redact"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/run": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Run a turn with an agent, and stream its events
         * @description Gives a prompt to an agent on the server, and saves the turn. If the turn cannot begin, the answer is a problem. Otherwise it is a stream whose last event is the result, which also tells of a failure. Closing the connection interrupts the turn.
         */
        post: operations["run"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/search": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Find entries and files by their words
         * @description Finds the entries that have all of the words, whatever their case and accents, the best first, among the newest 10,000 that match. If the index is being rebuilt or cannot be brought up to date, it answers from the index as it is and sets behind.
         */
        get: operations["search"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/search/rebuild": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Rebuild the search index
         * @description Throws the index away and makes it again from the entries and files, in short commits. No history is touched.
         */
        post: operations["rebuild-search-index"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List sessions, the most recently updated first
         * @description Lists the sessions that pass every filter given. By default it leaves out archived sessions and children.
         */
        get: operations["list-sessions"];
        put?: never;
        /**
         * Create a session
         * @description Creates a session with no history. An id that is taken is a conflict.
         */
        post: operations["create-session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get a session
         * @description Returns a session's description, with the counts and usage of its history.
         */
        get: operations["get-session"];
        put?: never;
        post?: never;
        /**
         * Delete a session; its forks stay whole
         * @description Deletes a session in one commit, with its children, channels, bindings, turns, cron tasks and files. Its forks keep all of their history.
         */
        delete: operations["delete-session"];
        options?: never;
        head?: never;
        /**
         * Change a session's description
         * @description Changes the fields that are given, and leaves the rest. The history is not touched.
         */
        patch: operations["update-session"];
        trace?: never;
    };
    "/v1/sessions/{id}/archive": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Archive a session
         * @description Hides a session and its children from lists, and stops their cron tasks from firing. History and files stay. Instances are destroyed once no running turn uses them.
         */
        post: operations["archive-session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/bindings": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List a session's native ids
         * @description Returns the native session of each agent that has one for this session.
         */
        get: operations["list-session-bindings"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/bindings/{agent}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get an agent's native id for a session
         * @description Returns an agent's own id for this session, and whether the agent can still resume it.
         */
        get: operations["get-session-binding"];
        /**
         * Bind an agent's native id to a session
         * @description Records an agent's own id for this session, which is taken to know the history so far. In a turn, call it only once the agent has taken the conversation.
         */
        put: operations["set-session-binding"];
        post?: never;
        /**
         * Unbind an agent's native id from a session
         * @description Forgets an agent's own id for this session, so that its next turn is given the history again.
         */
        delete: operations["delete-session-binding"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/checkout": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get all a session's files as a tar archive
         * @description Sends every file of the session, with its path and whether it is executable.
         */
        get: operations["checkout-files"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/clear": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Drop a session's history, and keep its channels and cron tasks
         * @description Drops a session's history and bindings, so that no agent remembers it. Its channels, cron tasks, files, children and forks stay. It is busy while a turn is running.
         */
        post: operations["clear-session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/context": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Put the recent conversation before a prompt
         * @description Builds a prompt that carries the latest summary and messages, for an agent that has lost its own session. It changes nothing.
         */
        post: operations["get-context"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/cron": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List a session's cron tasks, oldest first
         * @description Lists one session's tasks, paused and ended ones too.
         */
        get: operations["list-session-cron-tasks"];
        put?: never;
        /**
         * Add a cron task, or update the one with its name
         * @description Adds a prompt on a schedule to a session. A task that it updates keeps its id and fires, and stays paused if it was.
         */
        post: operations["add-cron-task"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/entries": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Read a page of history, oldest first
         * @description Returns part of the path to a session's head, inherited entries included. Follow next until it is absent.
         */
        get: operations["list-entries"];
        put?: never;
        /**
         * Append entries, all or none
         * @description Adds entries to the end of a history. An entry whose key is already in it is not added again, so a retry is safe; the same key with other content is a conflict.
         */
        post: operations["append-entries"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/entries/{entry}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get an entry from any branch
         * @description Returns one entry of a session's tree, even one that a rewind has left behind.
         */
        get: operations["get-entry"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/export": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Download a session as a bundle, an agent's transcript, Markdown or HTML
         * @description Sends a session as a file. A bundle holds all of it, with its children, files and cron tasks. An agent's transcript holds what that agent needs to resume.
         */
        get: operations["export-session"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/files": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List a session's files
         * @description Lists a session's files in order of path, without their content.
         */
        get: operations["list-files"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/files/{path}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get a file's content, or a range of it
         * @description Sends a file as a download, with its SHA-256 as the ETag. If-None-Match is answered with 304.
         */
        get: operations["get-file"];
        /**
         * Store the body as a file
         * @description Stores the body, of up to 1 GiB, in place of any file at that path. It appears in one commit, in which If-Match and If-None-Match are checked, so a request that fails changes nothing.
         */
        put: operations["put-file"];
        post?: never;
        /**
         * Delete a file
         * @description Removes a file from this session. A fork's copy of it stays.
         */
        delete: operations["delete-file"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/fork": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Fork a session, with its cron tasks and files, in one commit
         * @description Makes a session that shares the source's history up to a cut, at a cost that does not depend on its length. Provenance, cron tasks, files and the channel are settled in the same commit.
         */
        post: operations["fork-session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/history": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Stream history, an entry a line
         * @description Sends the history as it was when the request began, with no limit on its length. A stream that fails part way is cut off, never ended cleanly.
         */
        get: operations["stream-history"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/items": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Read a page of history as items of the OpenAI Agents SDK
         * @description Returns each item as it was sent, oldest first. Messages that were added in any other way are among them.
         */
        get: operations["list-items"];
        put?: never;
        /**
         * Add, drop or replace items of the OpenAI Agents SDK, in one commit
         * @description Each change is a splice, so it erases nothing. An item becomes one entry. Adding items makes the session if it does not exist.
         */
        post: operations["change-items"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/lineage": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List a session's ancestors and descendants
         * @description Returns a session's ancestors, oldest first, then the session, then its descendants, each followed by its own.
         */
        get: operations["get-lineage"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/rewind": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Move the head
         * @description Moves the head to any entry of the tree. Nothing is lost: the next append starts a branch, and a rewind to the old head brings the old history back.
         */
        post: operations["rewind-session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/snapshot": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Record the files of a tar archive, in one commit
         * @description Stores the regular files of the tar archive in the body. Links and agents' logins are skipped. The session's other files stay, unless prune is set.
         */
        post: operations["snapshot-files"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/splice": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Replace the end of a history, in one commit
         * @description What it drops stays in the tree, as after a rewind. With a key that the session has taken it changes nothing, whatever expect_head says.
         */
        post: operations["splice-session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/tools/check": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Ask whether a tool call should run
         * @description Tells a duplicate call from a new one, and notices a model that repeats itself. Call it before asking for permission. Checking the same call_id again counts nothing, and is how a duplicate collects the first call's result.
         */
        post: operations["check-tool"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/tools/result": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Keep a tool call's result for its duplicates
         * @description Keeps the result of a call that was run, and returns it as the model should see it. It appends nothing to the history.
         */
        post: operations["set-tool-result"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/tree": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Outline every branch, and mark the head
         * @description Lists every entry that the session can be rewound to, each after its parent, with a preview in place of its content.
         */
        get: operations["get-tree"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/turns": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List a session's turns, newest first
         * @description Lists the turns that a session took itself. A fork inherits entries, but no turns.
         */
        get: operations["list-turns"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/unarchive": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Unarchive a session
         * @description Lists a session and its children again, and lets their cron tasks fire.
         */
        post: operations["unarchive-session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{id}/why": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Tell a session's story, and what its next turn will do
         * @description Explains how a session came to be as it is: its turns, forks, channels and any loss of context. The sentences are for people, and may change.
         */
        get: operations["why-session"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sql": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Run one read-only SQL statement
         * @description Runs a statement that cannot write, attach a file or change a setting. The views whose names start with v_ are stable; the tables may change.
         */
        post: operations["query"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/tokens": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List scoped tokens, oldest first
         * @description Lists those that work, unless all is set.
         */
        get: operations["list-tokens"];
        put?: never;
        /**
         * Make a token for one session or one scope
         * @description Only the token's hash is stored, so this answer is the one time that it is shown. Each operation's x-stemma-access says what a token needs for it.
         */
        post: operations["create-token"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/tokens/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /**
         * Revoke a token
         * @description It stops working at once, and its open streams end within a second. Revoking it again changes nothing.
         */
        delete: operations["revoke-token"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/turns": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List undelivered results, or queued turns
         * @description With undelivered, lists the results of detached turns, and of cron tasks that the server ran for a channel, until each is acknowledged. Their scope and channel say where they are to go. With queued, lists the detached turns that have not started.
         */
        get: operations["list-waiting-turns"];
        put?: never;
        /**
         * Wait for a session's lease, and record a prompt once
         * @description For a host that runs the agent itself. In one commit it opens the channel, takes the session's lease and records the prompt. It waits behind the session's earlier turns, in order. A message that it has seen before is never recorded twice: see delivery.
         */
        post: operations["begin-turn"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/turns/cancel": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Stop every queued and running turn of a session or a channel
         * @description Cancels the running and queued turns of a conversation in one commit, and returns them.
         */
        post: operations["cancel-turns"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/turns/end": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Store a turn's outcome and free its session
         * @description Appends a turn's last entries, stores its outcome and releases the lease, in one commit. Ending it again with the same token changes nothing.
         */
        post: operations["end-turn"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/turns/renew": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Extend a turn's lease
         * @description Keeps a running turn's hold on its session. Once the lease has expired, the answer is lease_lost.
         */
        post: operations["renew-turn"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/turns/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get a turn
         * @description Returns a turn's outcome, reply and usage, and how its agent got the conversation.
         */
        get: operations["get-turn"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/turns/{id}/ack": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Say that a turn's result has been delivered
         * @description Takes a turn off the list of undelivered results. Saying so again changes nothing. Before the turn has ended, it is a conflict.
         */
        post: operations["ack-turn"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/turns/{id}/cancel": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Stop a queued or running turn
         * @description Ends a queued turn at once, and waits up to 5 seconds for a running one to stop. Its outcome is interrupted, what it stored is kept, and its message is not answered again. A turn that has ended is returned as it is.
         */
        post: operations["cancel-turn"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/turns/{id}/events": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Follow a turn's events to its end
         * @description Streams the events that a run would, whichever process runs the turn and however long ago: from its start, or after Last-Event-ID, with no gap and nothing twice. The last is the result. Closing the connection does nothing to the turn.
         */
        get: operations["watch-turn"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/usage": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Sum the tokens and dollars that were spent
         * @description Sums the ledger, which has each use of a model once. No rewind, clear, deletion or prune lowers it.
         */
        get: operations["get-usage"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** @description The outcome of an attempt at a fire. With only a token, the fire is done. */
        AckFireParams: {
            /** @description Says that the attempt failed. The fire is offered again after a delay, if it has attempts left. */
            error?: string;
            /** @description Give the fire back at once, without using up an attempt. */
            release?: boolean;
            /** @description The token that the claim gave. */
            token: string;
        };
        /** @description A task to add to a session. */
        AddCronTaskParams: {
            /** @description The agent that the server runs for each fire. If absent, a host claims the fires. */
            agent?: string;
            /**
             * Format: date-time
             * @description In place of expr: fire once, at this time.
             */
            at?: string;
            /** @description The channel that the answer should go to. */
            channel?: string;
            /**
             * Format: date-time
             * @description After this time it no longer fires.
             */
            expires_at?: string;
            /** @description The cron expression, such as 0 7 * * mon-fri or @daily. */
            expr?: string;
            /**
             * Format: double
             * @description In place of expr: fire once, this long from now.
             */
            in_seconds?: number;
            /**
             * Format: int64
             * @description The most by which a fire is put off, so that tasks do not all fire at once.
             */
            jitter_seconds?: number;
            /**
             * Format: int64
             * @description How often to try a fire, up to 100; 5 by default.
             */
            max_attempts?: number;
            /** @description If the session has a task by this name, that one is updated. */
            name?: string;
            /**
             * @description What becomes of times that pass unclaimed: merge gives one fire that counts them, and skip fires only the latest, if it is at most five minutes late.
             * @enum {string}
             */
            on_missed?: "merge" | "skip";
            /** @description It fires only at the first time that matches. */
            once?: boolean;
            /** @description It does not fire until it is resumed. */
            paused?: boolean;
            /** @description What to tell the agent each time. */
            prompt: string;
            /** @description The bot or account that owns channel. */
            scope?: string;
            /** @description Up to 64 keys and values of the host's own, to list tasks by. */
            tags?: {
                [key: string]: string;
            };
            /** @description The IANA time zone to read the expression in; UTC by default. */
            zone?: string;
        };
        /** @description A batch of entries for one session. */
        AppendParams: {
            /** @description Make the session if it does not exist. */
            create?: boolean;
            /** @description The entries, in order. An empty list changes nothing. */
            entries: components["schemas"]["NewEntry"][];
            /** @description Make it a conflict if the head is any other entry. An empty string expects no history. */
            expect_head?: string;
            /** @description Becomes the session's model, in the same commit. */
            model?: string;
            /** @description Append under this earlier entry, as a new branch, and move the head there. */
            parent_id?: string;
            /** @description Becomes the session's provider, in the same commit. */
            provider?: string;
            /** @description The running turn's token. While a turn runs, only its holder may change the history. */
            token?: string;
        };
        /** @description A batch of records for one log. */
        AppendRecordsParams: {
            /** @description Makes the batch safe to retry, for as long as the session exists. */
            key?: string;
            /** @description The SDK's id for the session. */
            native_id: string;
            /** @description The SDK's project key. */
            project: string;
            /** @description The records, as any JSON values. An empty batch changes nothing. */
            records: unknown[];
            /** @description Names a sub-agent's log, which is a child session. It is absent for the main log. */
            subpath?: string;
            /** @description The running turn's token, if a turn holds the session. */
            token?: string;
        };
        /** @description The outcome of an append. */
        AppendResult: {
            /**
             * Format: int64
             * @description How many of them were not there already.
             */
            added: number;
            /** @description The entries as stored, in the order given. */
            entries: components["schemas"]["Entry"][];
            /** @description The last entry of the history now. */
            head_id?: string;
            /** @description They wait for a running turn to end, and so have no seq yet. */
            held?: boolean;
            /** @description The session that has them, if they were sent to a channel. */
            session_id?: string;
        };
        /** @description The outcome of a batch of records. */
        AppendedRecords: {
            /**
             * Format: int64
             * @description How many records were not there already.
             */
            added: number;
            /** @description Set if the batch had been stored before, with this key. */
            repeated?: boolean;
            /** @description The session of the store that holds it. */
            session_id?: string;
        };
        /** @description A tool call that waits, or waited, for a person to allow it. */
        Approval: {
            /** @description The agent that asks. */
            agent?: string;
            /** @description The call's arguments, most often as JSON. A model wrote them, so show them as text. */
            arguments: string;
            /**
             * Format: date-time
             * @description When the wait began.
             */
            asked_at: string;
            /** @description The model's id for the call. */
            call_id?: string;
            /** @description The channel that the message came from. */
            channel?: string;
            /**
             * Format: date-time
             * @description When no answer becomes a denial.
             */
            deadline: string;
            /**
             * Format: date-time
             * @description When somebody answered.
             */
            decided_at?: string;
            /** @description Who answered. */
            decided_by?: string;
            /** @description The approval's id. */
            id: string;
            /** @description The reason that they gave. */
            reason?: string;
            /** @description The bot or account that the message came through. */
            scope?: string;
            /** @description The session that took it. */
            session_id: string;
            /**
             * @description Only allowed lets the call run. It is expired if nobody answered by the deadline, and withdrawn if its turn ended first.
             * @enum {string}
             */
            state: "pending" | "allowed" | "denied" | "expired" | "withdrawn";
            /** @description The tool's name. */
            tool: string;
            /** @description The turn that asks. */
            turn_id: string;
        };
        /** @description Part of a list of approvals. */
        ApprovalPage: {
            /** @description The approvals, the oldest first. */
            approvals: components["schemas"]["Approval"][];
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
        };
        /** @description A file that came with a message. */
        Attachment: {
            /** @description Set for an image that a model can take: PNG, JPEG, GIF or WebP. */
            media_type?: string;
            /** @description Where it is among the session's files. It ends in the file's own name. */
            path: string;
        };
        /** @description A copy of the database: one ordinary SQLite file. */
        Backup: {
            /**
             * Format: int64
             * @description The file's size.
             */
            bytes: number;
            /**
             * Format: int64
             * @description How many entries it holds.
             */
            entries: number;
            /** @description Where it is on the server. */
            path: string;
            /**
             * Format: int64
             * @description How many sessions it holds.
             */
            sessions: number;
        };
        /** @description How strict a backup is. */
        BackupParams: {
            /** @description Keep a copy in which doctor would find damage, so long as SQLite finds it sound. */
            allow_damage?: boolean;
        };
        /** @description A message that has arrived. With neither session_id nor channel, it gets a new session. */
        BeginTurnParams: {
            /** @description Who will answer. It becomes the session's agent. */
            agent?: string;
            /** @description Files to store with the prompt, at most 32. An image reaches the model as an image, and any other file as a path. */
            attachments?: components["schemas"]["NewAttachment"][];
            /** @description Who sent the prompt, where a conversation has several people. */
            author?: string;
            /** @description In place of session_id: a channel, which is opened if need be. */
            channel?: string;
            /** @description The key of a cron fire. It is how a repeat of that fire is recognised, in any session. */
            fire_key?: string;
            /** @description Becomes the channel's name for people, such as #support. */
            label?: string;
            /**
             * Format: double
             * @description How long the turn holds its session without a renewal, up to 24 hours; 60 by default.
             */
            lease_seconds?: number;
            /** @description The host's id for the message, unique in its channel or else its session. It is how a redelivery is recognised. */
            message_id?: string;
            /** @description Answer busy in place of waiting behind other turns. */
            no_wait?: boolean;
            /** @description JSON to keep with the prompt's entry. */
            payload?: unknown;
            /** @description The user's message. */
            prompt: string;
            /** @description The bot or account that owns channel. */
            scope?: string;
            /** @description Describes the session, if the call makes one. */
            session?: components["schemas"]["CreateSessionParams"];
            /** @description An existing session to take the turn in. */
            session_id?: string;
            /** @description If this same message is being answered now, wait until that attempt ends or its lease expires. A host that has restarted wants this. */
            wait_if_running?: boolean;
        };
        /** @description A turn that has been begun, or that was found already begun. */
        BegunTurn: {
            /**
             * Format: date-time
             * @description When the host said that it had delivered the result.
             */
            acked_at?: string;
            /** @description The agent that answered. */
            agent?: string;
            /**
             * Format: int64
             * @description How many times it has been begun.
             */
            attempts: number;
            /** @description The agent's native session, if it has one, judged by the history before the prompt. */
            binding?: components["schemas"]["Binding"];
            /**
             * Format: date-time
             * @description When it was cancelled. If it is still running, its holder should end it.
             */
            cancelled_at?: string;
            /** @description Who cancelled it, if they said. */
            cancelled_by?: string;
            /** @description The channel that the message came from. */
            channel?: string;
            /** @description The class of the error, as in a problem, if that is known. */
            code?: string;
            /**
             * @description What was known of the message: new (its prompt is now recorded), interrupted (take its turn again), running (someone is answering it) or done (see reply).
             * @enum {string}
             */
            delivery: "new" | "interrupted" | "running" | "done";
            /**
             * Format: date-time
             * @description When it ended.
             */
            ended_at?: string;
            /** @description Why it did not finish. */
            error?: string;
            /**
             * @description The class of a turn that failed.
             * @enum {string}
             */
            failure?: "auth_expired" | "rate_limited" | "agent_unavailable" | "context_full" | "agent_failed";
            /** @description The key of the cron fire that began the turn. */
            fire_key?: string;
            /**
             * @description The resume mode that was tried first.
             * @enum {string}
             */
            first_mode?: "new" | "native" | "rebuilt" | "injected";
            /** @description The turn's id. */
            id: string;
            /**
             * Format: date-time
             * @description When a running turn loses its session, unless it is renewed.
             */
            lease_expires_at: string;
            /** @description All that the agent lacked in this turn. */
            left_out?: components["schemas"]["LeftOut"];
            /** @description The host's id for the message. */
            message_id?: string;
            /** @description The model that answered, if the turn said. */
            model?: string;
            /**
             * Format: int64
             * @description How many messages an injection left out.
             */
            omitted?: number;
            /**
             * @description How it ended, or queued or running.
             * @enum {string}
             */
            outcome: "queued" | "running" | "done" | "failed" | "interrupted";
            /** @description The entry that holds the user's message. */
            prompt_id?: string;
            /** @description That model's provider. */
            provider?: string;
            /**
             * Format: date-time
             * @description When a detached turn was queued. Until it starts, started_at and lease_expires_at are the same.
             */
            queued_at?: string;
            /** @description The answer, which a message that is delivered again gets. */
            reply?: string;
            /**
             * @description How the agent got the conversation: new (there was none), native (it resumed its own session), rebuilt (from a transcript written for it) or injected (recent messages before the prompt).
             * @enum {string}
             */
            resume_mode?: "new" | "native" | "rebuilt" | "injected";
            /** @description Why the agent did not resume its own session. */
            resume_reason?: string;
            /**
             * Format: date-time
             * @description When the provider said to try again.
             */
            retry_at?: string;
            /** @description The bot or account that the message came through. */
            scope?: string;
            /** @description The session that took it. */
            session_id: string;
            /**
             * Format: date-time
             * @description When it began.
             */
            started_at: string;
            /** @description Why the reply ended early, such as max_tokens or refusal. */
            stop_reason?: string;
            /** @description Set if the caller now holds the lease. Pass it with each write of the turn. */
            token?: string;
            /** @description What the turn used. */
            usage?: components["schemas"]["Usage"];
        };
        /** @description An agent's own id for a session, and where that agent keeps it. */
        Binding: {
            /** @description The agent's name. */
            agent: string;
            /** @description The directory that the native session was begun in. */
            cwd?: string;
            /** @description The instance that holds the native session. If absent, it is in the user's own home. */
            instance_id?: string;
            /** @description What the native session was not given when it began. */
            left_out?: components["schemas"]["LeftOut"];
            /** @description The agent's own id for the session. */
            native_id: string;
            /** @description Why the native session no longer matches the history. If absent, the agent can resume it. */
            outdated?: string;
            /** @description Why the binding was last changed. */
            reason?: string;
            /** @description The last message that the native session has seen. */
            seen_id?: string;
            /** @description The session in Stemma. */
            session_id: string;
            /**
             * Format: date-time
             * @description When it was last changed.
             */
            updated_at: string;
            /** @description The last running total that a turn gave for this native session. */
            usage?: components["schemas"]["Usage"];
        };
        /** @description A session's bindings. */
        BindingList: {
            /** @description One for each agent that has a native session. */
            bindings: components["schemas"]["Binding"][];
        };
        /** @description Puts an item in place of the first function call with an id, and drops any others that have it. */
        CallReplacement: {
            /** @description The call's id. If there is no such call, nothing changes. */
            call_id: string;
            /** @description The item to put there. */
            item: unknown;
        };
        /** @description Who cancels a turn. The body may be left out. */
        CancelTurnParams: {
            /** @description Who asked, for the record. */
            by?: string;
        };
        /** @description A conversation to stop. */
        CancelTurnsParams: {
            /** @description Who asked, for the record. */
            by?: string;
            /** @description In place of session_id: a channel. Turns that it sent to a session which it has since left are cancelled too. */
            channel?: string;
            /** @description The bot or account that owns channel. */
            scope?: string;
            /** @description The session whose turns to cancel. */
            session_id?: string;
        };
        /** @description A change to a session's items. */
        ChangeItemsParams: {
            /**
             * @description add adds items; pop drops the last; clear drops all, and forgets the operation ids; replace_all drops all and adds items; replace_suffix drops those expected and adds items; replace_calls replaces calls.
             * @enum {string}
             */
            action: "add" | "pop" | "clear" | "replace_all" | "replace_suffix" | "replace_calls";
            /** @description For replace_calls: the replacements, made in order. */
            calls?: components["schemas"]["CallReplacement"][];
            /** @description For replace_suffix: the last items. If they have other values it gets 409. */
            expected?: unknown[];
            /** @description The items to add, spelt as in TypeScript or as in Python. */
            items?: unknown[];
            /** @description Makes the change safe to retry, for as long as the session exists. */
            key?: string;
            /** @description In place of key: the SDK's id for a transaction, which lasts until a clear. With another change it gets 409. */
            operation_id?: string;
            /** @description The running turn's token. While a turn runs, only its holder may change the history. */
            token?: string;
        };
        /** @description A chat channel, and the session that it talks to. */
        Channel: {
            /** @description The chat service's id for the channel. */
            channel: string;
            /** @description This call made the channel's session. */
            created?: boolean;
            /**
             * Format: date-time
             * @description When the channel was opened.
             */
            created_at: string;
            /** @description A name for people, such as #support. */
            label?: string;
            /** @description The bot or account that owns the channel. */
            scope: string;
            /** @description The session that it points at. */
            session_id: string;
            /**
             * Format: int64
             * @description How many cron tasks this call moved with the channel.
             */
            tasks_moved?: number;
            /**
             * Format: int64
             * @description How many it paused, in a session that no longer has the channel.
             */
            tasks_paused?: number;
            /**
             * Format: date-time
             * @description When it was last changed.
             */
            updated_at: string;
        };
        /** @description Part of a list of channels. */
        ChannelPage: {
            /** @description The channels, in order of scope and id. */
            channels: components["schemas"]["Channel"][];
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
        };
        /** @description A tool call that a model has asked for. */
        CheckToolParams: {
            /** @description The call's arguments. They are compared as JSON values, or as text if they are not JSON. */
            arguments?: string;
            /** @description The model's id for the call. */
            call_id: string;
            /** @description Names the model's response that holds the call. Parallel calls share it. */
            step: string;
            /** @description The running turn's token, if there is one. */
            token?: string;
            /** @description The tool's name. */
            tool: string;
        };
        /** @description The state of a home. */
        Checkup: {
            /** @description The names of the checks that ran. */
            checks: string[];
            /** @description At least one finding is damage. */
            damaged: boolean;
            /** @description What is wrong now. */
            findings: components["schemas"]["Finding"][];
            /** @description What was wrong until this call. */
            fixed: components["schemas"]["Finding"][];
        };
        /** @description Which fires to claim. By default it is one, of a task that names no agent. */
        ClaimFiresParams: {
            /**
             * Format: double
             * @description How long the claim holds from now without a renewal, up to 24 hours; 60 by default.
             */
            lease_seconds?: number;
            /**
             * Format: int64
             * @description The most fires to claim; 1 by default.
             */
            limit?: number;
            /** @description Only this bot's or account's tasks. */
            scope?: string;
            /** @description Only this session's tasks. */
            session_id?: string;
            /**
             * Format: double
             * @description How long to wait if none is due. The answer comes after 90 at the latest.
             */
            wait_seconds?: number;
            /** @description Take the tasks that name an agent, as the server does, in place of those that do not. */
            with_agent?: boolean;
        };
        /** @description A fire, and the right to deliver it. */
        ClaimedFire: {
            /** @description The agent that the server runs for each fire. If absent, a host claims the fires. */
            agent?: string;
            /**
             * Format: int64
             * @description How many attempts it has used.
             */
            attempts: number;
            /** @description The channel that the answer should go to. */
            channel?: string;
            /**
             * Format: date-time
             * @description When it was last claimed.
             */
            claimed_at?: string;
            /**
             * Format: date-time
             * @description When it became done, failed or skipped.
             */
            ended_at?: string;
            /** @description The error of the latest attempt that failed. */
            error?: string;
            /** @description The same at every attempt. Delivery is at least once, so use it to recognise a repeat. */
            key: string;
            /**
             * Format: date-time
             * @description When the claim ends, unless it is renewed.
             */
            lease_expires_at?: string;
            /**
             * Format: int64
             * @description How many earlier times were merged into this fire.
             */
            missed: number;
            /** @description The task's name. */
            name?: string;
            /** @description What to tell the agent each time. */
            prompt: string;
            /** @description That turn's reply. */
            reply?: string;
            /**
             * Format: date-time
             * @description When it will be offered again, unless it is acknowledged.
             */
            retry_at?: string;
            /**
             * Format: date-time
             * @description The time of the schedule that it is for.
             */
            scheduled_at: string;
            /** @description The bot or account that owns channel. */
            scope?: string;
            /** @description Where the task was at the latest attempt, or where its turn is. */
            session_id: string;
            /**
             * @description One of claimed (a host has it, or had it until its lease expired), retrying (it will be offered again), done, failed (it ran out of attempts) or skipped (it was late).
             * @enum {string}
             */
            state: "claimed" | "retrying" | "done" | "failed" | "skipped";
            /** @description The host's own keys and values, and sessionId. */
            tags: {
                [key: string]: string;
            };
            /** @description The task that fired. */
            task_id: string;
            /** @description Pass this to renew or acknowledge the claim. */
            token: string;
            /** @description The turn that began with this key, if one did. */
            turn_id?: string;
        };
        /** @description The outcome of a claim. */
        ClaimedFires: {
            /** @description The fires, the longest due first. It is empty if none was due. */
            fires: components["schemas"]["ClaimedFire"][];
        };
        /** @description Why a history is dropped. */
        ClearSessionParams: {
            /** @description Why, for the feed and the session's story. */
            reason?: string;
        };
        /** @description A session to summarise, by its id or by a channel. */
        CompactParams: {
            /** @description Who summarises. The default is the session's last agent. */
            agent?: string;
            /** @description In place of session_id: a channel, which is opened if need be. */
            channel?: string;
            /** @description What the summary must be sure to keep. */
            focus?: string;
            /** @description The model that summarises. */
            model?: string;
            /** @description Answer busy in place of waiting behind another turn. */
            no_wait?: boolean;
            /** @description The bot or account that owns channel. */
            scope?: string;
            /** @description An existing session to take the turn in. */
            session_id?: string;
            /**
             * Format: double
             * @description Give up after this long.
             */
            timeout_seconds?: number;
        };
        /** @description A file that was copied into an instance. */
        CopiedFile: {
            /** @description Its path under the instance's directory. */
            path: string;
            /** @description Its refresh token was left out of the copy. */
            refresh_token_blanked: boolean;
            /** @description The path that it was copied from. */
            source: string;
        };
        /** @description A new session. Every field is optional. */
        CreateSessionParams: {
            /** @description The agent that should take its turns. */
            agent?: string;
            /** @description The directory that the agent works in. */
            cwd?: string;
            /** @description Any UTF-8 of up to 512 bytes, without control characters. By default, a new ULID. */
            id?: string;
            /** @description The host's own JSON object, of up to 1 MiB. */
            metadata?: {
                [key: string]: unknown;
            };
            /** @description The model that its turns should ask for. */
            model?: string;
            /** @description Makes it a child of this session, with which it is forked, archived and deleted. */
            owner_id?: string;
            /** @description Who serves the model. */
            provider?: string;
            /** @description Instructions for the agent, in every turn. */
            system_prompt?: string;
            /** @description A name for people. */
            title?: string;
        };
        /** @description What a new token grants. Give session_id or scope. */
        CreateTokenParams: {
            /**
             * @description What to allow there; write by default. run also lets an agent on the host take turns.
             * @enum {string}
             */
            access?: "read" | "write" | "run";
            /**
             * Format: date-time
             * @description When it stops working; by default, never.
             */
            expires_at?: string;
            /** @description A note of who has it. */
            name?: string;
            /** @description In place of session_id, grant this scope's channels and their sessions. */
            scope?: string;
            /** @description Grant this session, with its children. */
            session_id?: string;
        };
        /** @description A new scoped token, with its description. */
        CreatedToken: {
            /**
             * @description What it allows there. Each includes those before it.
             * @enum {string}
             */
            access: "read" | "write" | "run";
            /**
             * Format: date-time
             * @description When it was made.
             */
            created_at: string;
            /**
             * Format: date-time
             * @description When it stops working, if it has an expiry.
             */
            expires_at?: string;
            /** @description What to list and revoke it by. It is no secret. */
            id: string;
            /** @description A note of who has it. */
            name?: string;
            /**
             * Format: date-time
             * @description When it was revoked, if it was.
             */
            revoked_at?: string;
            /** @description The scope whose channels and sessions it grants. */
            scope?: string;
            /** @description The session that it grants, with its children. */
            session_id?: string;
            /**
             * @description Only an active token works.
             * @enum {string}
             */
            state: "active" | "expired" | "revoked";
            /** @description The bearer token. It cannot be had again. */
            token: string;
        };
        /** @description What a task is doing, and when it will next fire. */
        CronOutlook: {
            /**
             * Format: int64
             * @description Of a fire that has been offered, the attempt that is running, or else the one that comes next.
             */
            attempt?: number;
            /** @description The error of the open fire's last attempt that failed. */
            error?: string;
            /**
             * Format: int64
             * @description How often that fire is offered.
             */
            max_attempts?: number;
            /**
             * Format: date-time
             * @description When a claim next gets a fire of this task, new or tried before. It is past if the task is due.
             */
            next_try?: string;
            /**
             * @description What the task is doing now. Due means that a claim would get its fire.
             * @enum {string}
             */
            state: "scheduled" | "due" | "running" | "retrying" | "paused" | "archived" | "ended";
            /** @description The state as a sentence for people. Its wording may change. */
            summary: string;
            /** @description The new fires to come, with the task's jitter. Each takes place if the fire before it has ended by then. */
            times: components["schemas"]["CronTime"][];
        };
        /** @description A prompt for a session, on a schedule. */
        CronTask: {
            /** @description The agent that the server runs for each fire. If absent, a host claims the fires. */
            agent?: string;
            /** @description Its session is archived, so it does not fire. */
            archived?: boolean;
            /** @description The channel that the answer should go to. */
            channel?: string;
            /** @description The task that a fork copied to make this one. */
            cloned_from?: string;
            /**
             * Format: date-time
             * @description When the task was added.
             */
            created_at: string;
            /** @description No time is left to it, and no fire is open. */
            ended: boolean;
            /**
             * Format: date-time
             * @description After this time it no longer fires.
             */
            expires_at?: string;
            /** @description The cron expression, such as 0 7 * * mon-fri or @daily. */
            expr: string;
            /** @description The task's id. */
            id: string;
            /**
             * Format: int64
             * @description The most by which a fire is put off, so that tasks do not all fire at once.
             */
            jitter_seconds?: number;
            /**
             * Format: int64
             * @description How often a fire is tried before it has failed.
             */
            max_attempts?: number;
            /** @description A name that is unique in its session. */
            name?: string;
            /**
             * Format: date-time
             * @description When it next fires, with its jitter. It is in the past while a fire waits to be claimed.
             */
            next_at?: string;
            /**
             * @description What becomes of times that pass unclaimed: merge gives one fire that counts them, and skip fires only the latest, if it is at most five minutes late.
             * @enum {string}
             */
            on_missed?: "merge" | "skip";
            /** @description It fires only at the first time that matches. */
            once: boolean;
            /** @description It does not fire until it is resumed. */
            paused: boolean;
            /** @description What to tell the agent each time. */
            prompt: string;
            /** @description The bot or account that owns channel. */
            scope?: string;
            /** @description The session that it prompts. */
            session_id: string;
            /** @description The host's own keys and values, and sessionId. */
            tags: {
                [key: string]: string;
            };
            /** @description The IANA time zone that the expression is read in. */
            zone: string;
        };
        /** @description Part of a list of cron tasks. */
        CronTaskPage: {
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
            /** @description The tasks, the oldest first. */
            tasks: components["schemas"]["CronTask"][];
        };
        /** @description One instant of a schedule. */
        CronTime: {
            /**
             * Format: date-time
             * @description The instant in UTC.
             */
            at: string;
            /**
             * Format: date-time
             * @description The same instant, with the offset of the schedule's zone.
             */
            local: string;
        };
        /** @description When an expression would fire. */
        CronTimes: {
            /** @description The times, in order. */
            times: components["schemas"]["CronTime"][];
        };
        /** @description A host's place in a chat service's feed. */
        Cursor: {
            /** @description The bot or account. */
            scope: string;
            /**
             * Format: date-time
             * @description When it was last set. It is absent if it never was.
             */
            updated_at?: string;
            /** @description The place. Only the host knows what it means. */
            value: string;
        };
        /** @description A person's answer to an approval. */
        DecideApprovalParams: {
            /** @description Who decided. Stemma does not check that they may. */
            by?: string;
            /**
             * @description Whether this one call may run.
             * @enum {string}
             */
            decision: "allow" | "deny";
            /** @description Why. That of a denial also goes to the model. */
            reason?: string;
        };
        /** @description Whether to repair. */
        DoctorParams: {
            /** @description Repair what can be repaired without losing anything. */
            fix?: boolean;
        };
        /** @description The outcome of a turn. Only token is required. */
        EndTurnParams: {
            /** @description Up to 1,000 entries to append in the same commit. */
            entries?: components["schemas"]["NewEntry"][];
            /** @description Why it did not finish. */
            error?: string;
            /**
             * @description The class of a turn that failed; agent_failed by default.
             * @enum {string}
             */
            failure?: "auth_expired" | "rate_limited" | "agent_unavailable" | "context_full" | "agent_failed";
            /** @description All that the agent lacked in this turn. */
            left_out?: components["schemas"]["LeftOut"];
            /** @description Becomes the session's model. */
            model?: string;
            /** @description The agent's running total for its native session, if it reports one. The binding keeps it, so that the next turn can subtract it. */
            native_usage?: components["schemas"]["Usage"];
            /**
             * Format: int64
             * @description How many messages an injection left out.
             */
            omitted?: number;
            /**
             * @description By default done, or failed if there is an error or a failure.
             * @enum {string}
             */
            outcome?: "done" | "failed" | "interrupted";
            /** @description Becomes the session's provider. */
            provider?: string;
            /** @description What a message that is delivered again gets. By default, the turn's agent messages; if there are none, it is appended as one. */
            reply?: string;
            /**
             * @description How the agent got the conversation. Setting it also says that the agent was given the prompt.
             * @enum {string}
             */
            resume_mode?: "new" | "native" | "rebuilt" | "injected";
            /** @description Why the agent did not resume its own session. */
            resume_reason?: string;
            /**
             * Format: date-time
             * @description When the provider said to try again.
             */
            retry_at?: string;
            /** @description Why the reply ended early, such as max_tokens or refusal. */
            stop_reason?: string;
            /** @description The token that beginning the turn gave. */
            token: string;
            /** @description What was used that no entry carries. It counts toward the turn, but not the session. */
            usage?: components["schemas"]["Usage"];
        };
        /** @description One immutable step of a history. */
        Entry: {
            /** @description The files that came with it, at most 32. */
            attachments?: components["schemas"]["Attachment"][];
            /** @description Who wrote it, where a conversation has several people. */
            author?: string;
            /** @description The text: a message, a call's arguments, a tool's output or a summary. With the payload, it is at most 64 MiB. */
            content: string;
            /** @description On a compaction, the earliest entry that the summary does not replace. If absent, it replaces them all. */
            first_kept?: string;
            /** @description Unique in the session's tree. */
            id: string;
            /** @description The entry is from before the session was forked. */
            inherited?: boolean;
            /** @description The key that made its append safe to retry. */
            key?: string;
            /** @description Names the operation that the entry belongs to. A host may set its own, and an import marks its entries here. */
            operation_id?: string;
            /** @description The entry before this one. It is absent for the first. */
            parent_id?: string;
            /** @description The provider's own JSON for this entry, kept as it was given. */
            payload?: unknown;
            /** @description Who it is from, as a model would be told, such as user, assistant or tool. */
            role?: string;
            /**
             * Format: int64
             * @description The entry's depth, from 1.
             */
            seq: number;
            /**
             * Format: date-time
             * @description When it happened.
             */
            time: string;
            /** @description Pairs a tool's result with its call. */
            tool_call_id?: string;
            /** @description The tool of a call or a result. */
            tool_name?: string;
            /** @description How a tool call ended: complete, error, or a word of the host's own. */
            tool_status?: string;
            /**
             * Format: int64
             * @description How many user messages there are up to and including this entry.
             */
            turn: number;
            /**
             * @description What the entry is. User and agent messages are the conversation, and a compaction summarises what came before it.
             * @enum {string}
             */
            type: "user_message" | "agent_message" | "thinking" | "tool_call" | "tool_result" | "compaction" | "other";
            /** @description What the model used to produce this entry. */
            usage?: components["schemas"]["Usage"];
        };
        /** @description Part of a history. */
        EntryPage: {
            /** @description The entries, oldest first. */
            entries: components["schemas"]["Entry"][];
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
        };
        /** @description An outline of all a session's branches. */
        EntryTree: {
            /** @description Every entry that the session can be rewound to, each after its parent. */
            entries: components["schemas"]["TreeEntry"][];
        };
        /** @description Something that happened, recorded in the commit that made it happen. It holds references, not content. */
        Event: {
            /** @description The agent that it is about. */
            agent?: string;
            /** @description The channel that it is about. */
            channel?: string;
            /**
             * Format: int64
             * @description For entries_appended, the depth of the first new entry.
             */
            first_seq?: number;
            /** @description What happened, such as entries_appended. Later versions add kinds, so ignore those that you do not know. */
            kind: string;
            /**
             * Format: int64
             * @description For entries_appended, the depth of the last new entry.
             */
            last_seq?: number;
            /** @description The value after the change, such as a channel's new session or a file's hash. */
            new?: string;
            /** @description The value before the change, such as a channel's earlier session. */
            old?: string;
            /**
             * Format: int64
             * @description Orders the events. To go on reading the feed, use the item's position and not this.
             */
            position: number;
            /** @description The reason that was given for the change. */
            reason?: string;
            /** @description The bot or account that it is about. */
            scope?: string;
            /** @description The session that it is about. */
            session_id?: string;
            /** @description The turn, fire, file or other thing that it is about. */
            subject_id?: string;
            /**
             * Format: date-time
             * @description When it was committed.
             */
            time: string;
        };
        /** @description An event, with what it refers to. An append gives an item for each entry. */
        FeedItem: {
            /** @description For approval_requested and approval_ended, the approval as it is now, unless it has been deleted since. */
            approval?: components["schemas"]["Approval"];
            /** @description For entries_appended, the entry, unless it has been deleted since. */
            entry?: components["schemas"]["Entry"];
            /** @description What happened. */
            event: components["schemas"]["Event"];
            /** @description For fire_ended, the fire, unless it has been deleted since. */
            fire?: components["schemas"]["Fire"];
            /** @description Where to go on from, once this item has been dealt with. */
            position: string;
        };
        /** @description A stretch of the feed. */
        FeedPage: {
            /** @description The items, in the order of their commits. */
            items: components["schemas"]["FeedItem"][];
            /** @description Pass this as after to go on. It is set even if there are no items. */
            next: string;
        };
        /** @description One of a session's files. */
        File: {
            /** @description It is checked out as executable. */
            executable: boolean;
            /** @description Its relative path, with slashes. */
            path: string;
            /** @description The SHA-256 of its content, in hexadecimal. */
            sha256: string;
            /**
             * Format: int64
             * @description Its length in bytes.
             */
            size: number;
            /**
             * Format: date-time
             * @description When it last changed.
             */
            updated_at: string;
        };
        /** @description Part of a list of files. */
        FilePage: {
            /** @description The files, in order of path. */
            files: components["schemas"]["File"][];
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
        };
        /** @description Something that is not as it should be. */
        Finding: {
            /** @description What to do about it. */
            advice: string;
            /** @description The check that found it. */
            check: string;
            /** @description What is wrong, for people. */
            problem: string;
            /**
             * @description One of damage (stored data is wrong or lost), warning (it will cause trouble if it is left) or leftover (unfinished work, which the next sweep finishes).
             * @enum {string}
             */
            severity: "damage" | "warning" | "leftover";
        };
        /** @description One run of a cron task. Its name, prompt, agent, scope, channel and tags are the task's, as it is now. */
        Fire: {
            /** @description The agent that the server runs for each fire. If absent, a host claims the fires. */
            agent?: string;
            /**
             * Format: int64
             * @description How many attempts it has used.
             */
            attempts: number;
            /** @description The channel that the answer should go to. */
            channel?: string;
            /**
             * Format: date-time
             * @description When it was last claimed.
             */
            claimed_at?: string;
            /**
             * Format: date-time
             * @description When it became done, failed or skipped.
             */
            ended_at?: string;
            /** @description The error of the latest attempt that failed. */
            error?: string;
            /** @description The same at every attempt. Delivery is at least once, so use it to recognise a repeat. */
            key: string;
            /**
             * Format: date-time
             * @description When the claim ends, unless it is renewed.
             */
            lease_expires_at?: string;
            /**
             * Format: int64
             * @description How many earlier times were merged into this fire.
             */
            missed: number;
            /** @description The task's name. */
            name?: string;
            /** @description What to tell the agent each time. */
            prompt: string;
            /** @description That turn's reply. */
            reply?: string;
            /**
             * Format: date-time
             * @description When it will be offered again, unless it is acknowledged.
             */
            retry_at?: string;
            /**
             * Format: date-time
             * @description The time of the schedule that it is for.
             */
            scheduled_at: string;
            /** @description The bot or account that owns channel. */
            scope?: string;
            /** @description Where the task was at the latest attempt, or where its turn is. */
            session_id: string;
            /**
             * @description One of claimed (a host has it, or had it until its lease expired), retrying (it will be offered again), done, failed (it ran out of attempts) or skipped (it was late).
             * @enum {string}
             */
            state: "claimed" | "retrying" | "done" | "failed" | "skipped";
            /** @description The host's own keys and values, and sessionId. */
            tags: {
                [key: string]: string;
            };
            /** @description The task that fired. */
            task_id: string;
            /** @description The turn that began with this key, if one did. */
            turn_id?: string;
        };
        /** @description Part of a list of fires. */
        FirePage: {
            /** @description The fires, the newest first. */
            fires: components["schemas"]["Fire"][];
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
        };
        /** @description Where to cut a fork, and what it takes along. With neither at nor turn, the cut is at the head, or just before the turn that is running. */
        ForkParams: {
            /** @description The last entry that the fork inherits. */
            at?: string;
            /** @description A channel to point at the fork, in the same commit. */
            channel?: string;
            /**
             * @description What becomes of the source's cron tasks: copy clones them (the default), paused pauses the clones, move gives them to the fork, and none leaves them.
             * @enum {string}
             */
            cron?: "copy" | "paused" | "move" | "none";
            /** @description The fork's working directory. By default, the source's. */
            cwd?: string;
            /** @description The fork's id. By default, a new ULID. One that is taken is a conflict. */
            id?: string;
            /** @description Makes the call safe to retry: with the same key and arguments, it returns the fork that it made before. */
            key?: string;
            /** @description The fork's metadata. By default, the source's. */
            metadata?: {
                [key: string]: unknown;
            };
            /** @description Why, for the lineage and the feed. */
            reason?: string;
            /** @description The bot or account that owns channel. */
            scope?: string;
            /** @description The fork's title. By default, the source's. */
            title?: string;
            /**
             * Format: int64
             * @description In place of at: how many turns the fork inherits.
             */
            turn?: number;
        };
        /** @description The answer of a store that is working. */
        Health: {
            /** @description Always ok. */
            status: string;
        };
        /** @description A match in a snippet, counted in bytes of its UTF-8. */
        Highlight: {
            /**
             * Format: int64
             * @description The offset just after its last byte.
             */
            end: number;
            /**
             * Format: int64
             * @description The offset of its first byte.
             */
            start: number;
        };
        /** @description Something wrong at a place in the source. */
        ImportProblem: {
            /** @description The file that it is in. */
            file: string;
            /**
             * @description One of lost (it could not be imported), repaired (damage that cost nothing) or note (a sound source whose result may surprise).
             * @enum {string}
             */
            kind: "lost" | "repaired" | "note";
            /**
             * Format: int64
             * @description The line, from 1. It is absent if the problem is with the whole file.
             */
            line?: number;
            /** @description What is wrong, for people. */
            message: string;
        };
        /** @description An account of everything that an import found. Its counts are the sums over the results. */
        ImportReport: {
            /** @description What became of the lines of channel maps. */
            channels?: components["schemas"]["ImportTally"];
            /**
             * Format: int64
             * @description How many cron tasks came along.
             */
            cron_tasks: number;
            /** @description Nothing was written. */
            dry_run?: boolean;
            /**
             * Format: int64
             * @description How many entries those gave.
             */
            entries: number;
            /**
             * Format: int64
             * @description How many of the entries were new.
             */
            entries_added: number;
            /**
             * Format: int64
             * @description How many of the entries were here already.
             */
            entries_present: number;
            /**
             * Format: int64
             * @description How many files came along.
             */
            files: number;
            /**
             * Format: int64
             * @description How many problems cost some of the source.
             */
            lost: number;
            /** @description What was wrong in the source. */
            problems: components["schemas"]["ImportProblem"][];
            /**
             * Format: int64
             * @description How many records were read.
             */
            records: number;
            /**
             * Format: int64
             * @description How many sessions were left out because they had been removed from this store.
             */
            removed?: number;
            /**
             * Format: int64
             * @description How many problems were repaired with no loss.
             */
            repaired: number;
            /** @description One for each session, and for each line of a channel map. */
            results: components["schemas"]["ImportResult"][];
            /** @description What became of the sessions, and of each file that could not be read as one. */
            sessions: components["schemas"]["ImportTally"];
        };
        /** @description What became of one session, or of one line of a channel map. */
        ImportResult: {
            /** @description The channel, for a line of a channel map. */
            channel?: string;
            /**
             * Format: int64
             * @description How many cron tasks came along.
             */
            cron_tasks: number;
            /**
             * Format: int64
             * @description How many entries those gave.
             */
            entries: number;
            /**
             * Format: int64
             * @description How many of the entries were new.
             */
            entries_added: number;
            /**
             * Format: int64
             * @description How many of the entries were here already.
             */
            entries_present: number;
            /** @description Why it is a conflict, or failed. */
            error?: string;
            /** @description The file that it came from. */
            file: string;
            /**
             * Format: int64
             * @description How many files came along.
             */
            files: number;
            /** @description The format that the file was read as. */
            format?: string;
            /** @description The new entries are on a branch, as the session was rewound or has gone on here. */
            head_kept?: boolean;
            /**
             * Format: int64
             * @description How many problems cost some of the source.
             */
            lost: number;
            /**
             * Format: int64
             * @description How many records were read.
             */
            records: number;
            /**
             * Format: int64
             * @description How many problems were repaired with no loss.
             */
            repaired: number;
            /** @description The session's id in this store. */
            session_id?: string;
            /**
             * @description What the import did with it.
             * @enum {string}
             */
            status: "created" | "updated" | "unchanged" | "conflict" | "failed";
        };
        /** @description Counts of results, by their status. */
        ImportTally: {
            /**
             * Format: int64
             * @description Those that disagree with what is here, and were left out.
             */
            conflicts: number;
            /**
             * Format: int64
             * @description Those that were new to this store.
             */
            created: number;
            /**
             * Format: int64
             * @description Those that could not be imported.
             */
            failed: number;
            /**
             * Format: int64
             * @description The sum of the rest.
             */
            found: number;
            /**
             * Format: int64
             * @description Those that were here already, in full.
             */
            unchanged: number;
            /**
             * Format: int64
             * @description Those that were here already, and gained something.
             */
            updated: number;
        };
        /** @description A private directory on the server that stands in for an agent's home. */
        Instance: {
            /** @description The agent that it is for. */
            agent: string;
            /** @description The variables for a process in that container. */
            container_env: {
                [key: string]: string;
            };
            /**
             * Format: date-time
             * @description When it was made.
             */
            created_at: string;
            /** @description The directory's path on the server. */
            dir: string;
            /** @description The mounts and container_env, as arguments for docker run. */
            docker_args: string[];
            /** @description The variables that point a process on the server at the directory. */
            env: {
                [key: string]: string;
            };
            /** @description The instance's id, which names its directory. */
            id: string;
            /** @description What a container must mount to use it. */
            mounts: components["schemas"]["Mount"][];
            /**
             * Format: date-time
             * @description When its auth files were last copied.
             */
            prepared_at?: string;
            /** @description The reason given for that stop. */
            reason?: string;
            /** @description The session that it is destroyed with, if there is one. */
            session_id?: string;
            /**
             * @description One of preparing (it is being made), ready, or condemned (it is gone, or will be).
             * @enum {string}
             */
            state: "preparing" | "ready" | "condemned";
            /**
             * Format: date-time
             * @description When it was stopped, if that was since it was last prepared.
             */
            stopped_at?: string;
        };
        /** @description Part of a list of instances. */
        InstancePage: {
            /** @description The instances, the newest first. */
            instances: components["schemas"]["Instance"][];
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
        };
        /** @description The outcome of a change to a session's items. */
        ItemChange: {
            /**
             * Format: int64
             * @description How many entries it added.
             */
            added: number;
            /**
             * Format: int64
             * @description How many entries left the history.
             */
            dropped: number;
            /** @description Where it put the head. */
            head_id?: string;
            /** @description The item that a pop took. It is absent if there was none. */
            popped?: unknown;
            /** @description Set if it had been made before, with this key. The rest is its outcome then. */
            repeated?: boolean;
        };
        /** @description Part of a session's items. */
        ItemPage: {
            /** @description The items, with the JSON values that they were sent with. */
            items: unknown[];
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
        };
        /** @description Counts of what an agent lacks of the conversation. The history itself has it all. */
        LeftOut: {
            /**
             * Format: int64
             * @description Images, documents and other media.
             */
            images?: number;
            /**
             * Format: int64
             * @description User and agent messages.
             */
            messages?: number;
            /**
             * Format: int64
             * @description Those of the messages that were passed over because the provider would not take them.
             */
            refused?: number;
            /**
             * Format: int64
             * @description Entries of which the agent has only part.
             */
            shortened?: number;
            /**
             * Format: int64
             * @description Entries of the model's reasoning, which is valid only with the provider that made it.
             */
            thinking?: number;
            /**
             * Format: int64
             * @description Tool calls with their results, and results that have no call.
             */
            tool_calls?: number;
        };
        /** @description Sessions that are related by forks. */
        Lineage: {
            /** @description The sessions, each after the one that it was forked from. */
            sessions: components["schemas"]["Relative"][];
        };
        /** @description A directory for a container to mount, to read and write. */
        Mount: {
            /** @description Its path on the server. */
            source: string;
            /** @description Where the container should see it. */
            target: string;
        };
        /** @description An agent's own record of a session. */
        NativeSession: {
            /** @description The agent's name. */
            agent: string;
            /** @description The agent's own id for the session. */
            native_id: string;
        };
        /** @description A file to store with a prompt, among the session's files. */
        NewAttachment: {
            /** @description Its content, in base64. */
            data: string;
            /** @description The file's own name. Any directory before it is dropped. */
            name: string;
        };
        /** @description An entry to append. Only type is required. */
        NewEntry: {
            /** @description The files that came with it, at most 32. */
            attachments?: components["schemas"]["Attachment"][];
            /** @description Who wrote it, where a conversation has several people. */
            author?: string;
            /** @description The text: a message, a call's arguments, a tool's output or a summary. With the payload, it is at most 64 MiB. */
            content?: string;
            /** @description On a compaction, the earliest entry that the summary does not replace. If absent, it replaces them all. */
            first_kept?: string;
            /** @description Must be unique in the session's tree. By default, a new ULID. */
            id?: string;
            /** @description Makes the append safe to retry: an entry whose key is already in the history is not added again. */
            key?: string;
            /** @description Names the operation that the entry belongs to. A host may set its own, and an import marks its entries here. */
            operation_id?: string;
            /** @description The provider's own JSON for this entry, kept as it was given. */
            payload?: unknown;
            /** @description Who it is from, as a model would be told. By default it follows from the type. */
            role?: string;
            /**
             * Format: date-time
             * @description When it happened. By default, now.
             */
            time?: string;
            /** @description Pairs a tool's result with its call. */
            tool_call_id?: string;
            /** @description The tool of a call or a result. */
            tool_name?: string;
            /** @description How a tool call ended: complete, error, or a word of the host's own. */
            tool_status?: string;
            /**
             * @description What the entry is. User and agent messages are the conversation, and a compaction summarises what came before it.
             * @enum {string}
             */
            type: "user_message" | "agent_message" | "thinking" | "tool_call" | "tool_result" | "compaction" | "other";
            /** @description What the model used to produce this entry. */
            usage?: components["schemas"]["Usage"];
        };
        /** @description How to describe a channel, and its session if it needs one. */
        OpenChannelParams: {
            /** @description Becomes the channel's name for people, such as #support. */
            label?: string;
            /** @description Describes the session, if the call makes one. */
            session?: components["schemas"]["CreateSessionParams"];
        };
        /** @description What keeps a database above its limit on size. The sizes are estimates. */
        OutOfReach: {
            /** @description The largest of the sessions that are spared. */
            holders: components["schemas"]["SpaceHolder"][];
            /**
             * Format: int64
             * @description The smallest that a prune could make the database.
             */
            least_bytes: number;
            /**
             * Format: int64
             * @description The part of that which is no session's: the schema, the feed and uploads in progress.
             */
            store_bytes: number;
        };
        /** @description Which instance to prepare. Only agent is required. */
        PrepareInstanceParams: {
            /** @description A built-in agent, or one in config.toml. */
            agent: string;
            /** @description Also copy the user's own settings for the agent. */
            copy_config?: boolean;
            /** @description Up to 128 ASCII letters, digits, dots, dashes and underscores. By default, the session's newest instance of this agent, or else a new ULID. */
            id?: string;
            /** @description Gives the instance to a session. It is then destroyed when that is archived or deleted, and a fork gets one like it. */
            session_id?: string;
            /** @description In place of id and session_id: the agent's one instance for all sessions. */
            shared?: boolean;
        };
        /** @description An instance, and what became of its auth files. */
        PreparedInstance: {
            /** @description The agent that it is for. */
            agent: string;
            /** @description The variables for a process in that container. */
            container_env: {
                [key: string]: string;
            };
            /** @description The files that were copied in. */
            copied: components["schemas"]["CopiedFile"][];
            /** @description False if the directory was there already. */
            created: boolean;
            /**
             * Format: date-time
             * @description When it was made.
             */
            created_at: string;
            /** @description The directory's path on the server. */
            dir: string;
            /** @description The mounts and container_env, as arguments for docker run. */
            docker_args: string[];
            /** @description The variables that point a process on the server at the directory. */
            env: {
                [key: string]: string;
            };
            /**
             * Format: date-time
             * @description When the first of the copied access tokens expires, if that is known.
             */
            expires_at?: string;
            /** @description The instance's id, which names its directory. */
            id: string;
            /** @description The auth files that the user does not have. */
            missing: string[];
            /** @description What a container must mount to use it. */
            mounts: components["schemas"]["Mount"][];
            /**
             * Format: date-time
             * @description When its auth files were last copied.
             */
            prepared_at?: string;
            /** @description The reason given for that stop. */
            reason?: string;
            /** @description The session that it is destroyed with, if there is one. */
            session_id?: string;
            /**
             * @description One of preparing (it is being made), ready, or condemned (it is gone, or will be).
             * @enum {string}
             */
            state: "preparing" | "ready" | "condemned";
            /**
             * Format: date-time
             * @description When it was stopped, if that was since it was last prepared.
             */
            stopped_at?: string;
        };
        /** @description An error, as in RFC 9457. */
        Problem: {
            /** @description The error's class, which is stable: invalid, too_large, not_found, conflict, lease_lost, busy and so on. */
            code: string;
            /** @description The cause and the way out, for people. Its wording may change. */
            detail: string;
            /**
             * Format: int64
             * @description The HTTP status.
             */
            status: number;
            /** @description The HTTP status in words. */
            title: string;
        };
        /** @description A request with the conversation before it. */
        Prompt: {
            /**
             * Format: int64
             * @description How many messages it shows.
             */
            messages: number;
            /**
             * Format: int64
             * @description How many messages are neither shown nor summarised.
             */
            omitted: number;
            /**
             * Format: int64
             * @description How many are shown only in part, the summary included.
             */
            shortened?: number;
            /** @description What to send to the agent. */
            text: string;
        };
        /** @description Limits on the store, of which there must be at least one. A session goes if it is past any. */
        PruneParams: {
            /** @description Spare every session that is not archived. */
            archived_only?: boolean;
            /** @description Only say what would go. For max_bytes, that is an estimate. */
            dry_run?: boolean;
            /** @description Go as far as possible toward a max_bytes that is out of reach. */
            force?: boolean;
            /**
             * Format: int64
             * @description How many of the most recently used sessions stay.
             */
            keep?: number;
            /**
             * Format: int64
             * @description The size that the database must come down to. If that is out of reach, no session goes for its sake.
             */
            max_bytes?: number;
            /**
             * Format: double
             * @description The longest that a session may go unused. Any write to it is a use.
             */
            older_than_seconds?: number;
        };
        /** @description The outcome of a prune. */
        Pruned: {
            /**
             * Format: int64
             * @description Its size after.
             */
            bytes_after: number;
            /**
             * Format: int64
             * @description The database's size before, without its write-ahead log.
             */
            bytes_before: number;
            /**
             * Format: date-time
             * @description A session last used before this time was too old. It is absent with no limit on age.
             */
            cutoff?: string;
            /** @description Nothing was deleted. */
            dry_run: boolean;
            /** @description Set if deleting all that may go would not meet max_bytes. */
            out_of_reach?: components["schemas"]["OutOfReach"];
            /** @description The sessions that went, each with its children; the oldest first. */
            sessions: components["schemas"]["PrunedSession"][];
            /**
             * Format: int64
             * @description How many sessions are past a limit, but in use.
             */
            spared: number;
        };
        /** @description A session that a prune deletes. */
        PrunedSession: {
            /** @description The session's id. */
            id: string;
            /**
             * @description The limit that it was past.
             * @enum {string}
             */
            limit: "age" | "count" | "size";
            /** @description Its title. */
            title?: string;
            /**
             * Format: date-time
             * @description The time of the latest write to it or a child.
             */
            updated_at: string;
        };
        /** @description A summary to keep. */
        PutLogSummaryParams: {
            /** @description The cursor of the last page of records that went into it. */
            cursor: string;
            /** @description The summary, as any JSON value. */
            data: unknown;
            /** @description Tells apart the summaries of clients that cannot share one. */
            name: string;
            /** @description The SDK's id for the session. */
            native_id: string;
            /** @description The SDK's project key. */
            project: string;
            /** @description Names a sub-agent's log, which is a child session. It is absent for the main log. */
            subpath?: string;
        };
        /** @description One SQL statement that only reads. */
        QueryParams: {
            /**
             * Format: int64
             * @description The most rows to return, up to 1,000,000; 10,000 by default.
             */
            max_rows?: number;
            /** @description The statement, in SQLite's SQL, of up to 100 KiB. */
            sql: string;
            /**
             * Format: double
             * @description How long the query may run, up to 300; 5 by default.
             */
            timeout_seconds?: number;
        };
        /** @description A table. */
        QueryResult: {
            /** @description The columns' names, in order. */
            columns: string[];
            /** @description Each row's values, in the order of the columns. A blob is in base64, and an infinity is the string +Inf or -Inf. */
            rows: unknown[][];
            /** @description There was more than max_rows, or than 64 MiB. */
            truncated: boolean;
        };
        /** @description A detached turn that has been accepted. */
        QueuedTurn: {
            /**
             * @description What was known of the message: new, interrupted (it is queued again), running (it is queued or being answered) or done (it was answered or cancelled).
             * @enum {string}
             */
            delivery: "new" | "interrupted" | "running" | "done";
            /**
             * @description Queued, unless the message was known and has got further.
             * @enum {string}
             */
            outcome: "queued" | "running" | "done" | "failed" | "interrupted";
            /** @description The session that will answer. */
            session_id: string;
            /** @description The turn's id, which is the same for a message that is delivered again. */
            turn_id: string;
        };
        /** @description The transcript of one session of an SDK, or of one of its sub-agents. */
        RecordLog: {
            /** @description Marks its end. It is absent if the log is empty. */
            cursor?: string;
            /**
             * Format: int64
             * @description When it was last written, in Unix milliseconds. It rises with each batch.
             */
            mtime: number;
            /** @description The SDK's id for the session. */
            native_id: string;
            /** @description The SDK's project key. */
            project: string;
            /** @description The session of the store that holds it. */
            session_id: string;
            /** @description Names a sub-agent's log, which is a child session. It is absent for the main log. */
            subpath?: string;
            /** @description The summary that was asked for, if there is one and the log still has its records. */
            summary?: components["schemas"]["RecordSummary"];
        };
        /** @description Part of a list of record logs. */
        RecordLogPage: {
            /** @description The logs, in order of their keys. */
            logs: components["schemas"]["RecordLog"][];
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
        };
        /** @description Part of a log's records. */
        RecordPage: {
            /** @description Marks where the page ends. As a later page, it gives what has come since. */
            cursor?: string;
            /** @description The page to ask for next. It is absent at the end. */
            next?: string;
            /** @description The records, with the JSON values that they were sent with. */
            records: unknown[];
            /** @description The session of the store that holds it. */
            session_id: string;
        };
        /** @description What a client has worked out from a log's records. */
        RecordSummary: {
            /** @description Marks the last record that went into it. As the page of list-records, it gives those that follow. */
            cursor: string;
            /** @description The summary, as any JSON value. */
            data: unknown;
        };
        /** @description A secret to remove. */
        RedactParams: {
            /** @description Only say where it is. */
            dry_run?: boolean;
            /** @description The secret, of up to 16 KiB. It is matched exactly, and also as JSON would escape it. */
            secret: string;
        };
        /** @description The outcome of a redaction. It never holds the secret. */
        Redaction: {
            /** @description The backups, which were neither read nor changed. Those from after it was stored hold it. */
            backups: string[];
            /** @description Nothing was changed. */
            dry_run: boolean;
            /**
             * Format: int64
             * @description How many of the sessions' files held it.
             */
            files: number;
            /** @description The native sessions that have seen it, and that their agents keep outside the home. */
            native_sessions: components["schemas"]["NativeSession"][];
            /** @description The ways by which the secret can still come back. */
            not_kept_out: string[];
            /** @description Where in the home it still is or may yet be written, and what to do. */
            remaining: string[];
            /** @description The agents' own files, in instances, that held it and were removed. */
            removed: string[];
            /** @description How many values held the secret, by table and column, such as entries.content. */
            replaced: {
                [key: string]: number;
            };
        };
        /** @description A session in a family of forks. */
        Relative: {
            /**
             * Format: int64
             * @description 0 for the session asked about, negative for an ancestor and positive for a descendant.
             */
            depth: number;
            /** @description The last entry that it inherited. */
            entry_id?: string;
            /**
             * Format: date-time
             * @description When it was forked.
             */
            forked_at?: string;
            /** @description The session has been deleted, or was never in this store. */
            gone?: boolean;
            /** @description The session's id. */
            id: string;
            /** @description The reason given for the fork. */
            reason?: string;
            /**
             * Format: int64
             * @description The depth of that entry.
             */
            seq?: number;
            /** @description The session that it was forked from, if it is a fork. */
            source_id?: string;
            /** @description Its title. */
            title?: string;
        };
        /** @description A claim to extend, counting from now. */
        RenewFireParams: {
            /**
             * Format: double
             * @description How long the claim holds from now without a renewal, up to 24 hours; 60 by default.
             */
            lease_seconds?: number;
            /** @description The token that the claim gave. */
            token: string;
        };
        /** @description A turn whose lease to extend, counting from now. */
        RenewTurnParams: {
            /**
             * Format: double
             * @description How long the lease holds from now. By default, what the turn began with.
             */
            lease_seconds?: number;
            /** @description The token that beginning the turn gave. */
            token: string;
        };
        /** @description A tool call that needs a person's answer. */
        RequestApprovalParams: {
            /** @description The call's arguments, most often as JSON. A model wrote them, so show them as text. */
            arguments?: string;
            /** @description The model's id for the call. */
            call_id?: string;
            /** @description Makes the request safe to repeat: sent again with this token, it returns the first approval. */
            key?: string;
            /**
             * Format: double
             * @description How long the call waits for an answer, up to 7 days; 600 by default.
             */
            timeout_seconds?: number;
            /** @description The running turn's token. */
            token: string;
            /** @description The tool's name. */
            tool: string;
        };
        /** @description How to start a channel's conversation again. */
        ResetChannelParams: {
            /**
             * @description What becomes of the cron tasks that deliver to the channel: move gives them to the new session (the default), keep leaves them firing in the old one, and pause leaves them there paused.
             * @enum {string}
             */
            cron?: "move" | "keep" | "pause";
            /** @description Make it a conflict if the channel points anywhere else. An empty string expects no channel. */
            expect_session?: string;
            /** @description Why, for the feed and the channel's story. */
            reason?: string;
        };
        /** @description A prompt, and how much of the conversation to put before it. */
        ResumePromptParams: {
            /** @description Leave out this entry and all after it. Pass the prompt's own entry, if it has been recorded. */
            before?: string;
            /**
             * Format: int64
             * @description Where each message is cut; 2,000 by default. A summary gets 16 times as much.
             */
            max_bytes?: number;
            /**
             * Format: int64
             * @description The most messages to show, up to 10,000; 50 by default.
             */
            max_messages?: number;
            /** @description The user's new message. */
            prompt: string;
            /** @description A template for the text, in place of the built-in one. */
            template?: string;
        };
        /** @description Where to put a session's head. Give one of entry_id, turns and to_start. */
        RewindParams: {
            /** @description The new head, on any branch of the session's tree. */
            entry_id?: string;
            /** @description Make it a conflict if the head is any other entry. An empty string expects no history. */
            expect_head?: string;
            /** @description Why, for the feed and the session's story. */
            reason?: string;
            /** @description Leave the history empty. */
            to_start?: boolean;
            /** @description The running turn's token. While a turn runs, only its holder may change the history. */
            token?: string;
            /**
             * Format: int64
             * @description Takes back this many of the last turns, and all that follows them. A message that was only overheard begins no turn.
             */
            turns?: number;
        };
        /** @description A prompt for an agent on the server. With no session_id, channel or continue, it gets a new session. */
        RunParams: {
            /** @description A built-in agent, or one in config.toml. */
            agent?: string;
            /** @description Files to store with the prompt, at most 32. An image reaches the model as an image, and any other file as a path. */
            attachments?: components["schemas"]["NewAttachment"][];
            /** @description Who sent the prompt, where a conversation has several people. */
            author?: string;
            /** @description In place of session_id: a channel, which is opened if need be. */
            channel?: string;
            /** @description Take the newest session that is not archived, a child or a channel's. */
            continue?: boolean;
            /** @description As continue, among the sessions whose cwd is this directory. */
            continue_in?: string;
            /** @description Queue the turn and answer 202 at once. The turn then goes on without this connection. */
            detach?: boolean;
            /** @description The key of a cron fire. It is how a repeat of that fire is recognised, in any session. */
            fire_key?: string;
            /** @description Becomes the channel's name for people, such as #support. */
            label?: string;
            /** @description The host's id for the message, unique in its channel or else its session. It is how a redelivery is recognised. */
            message_id?: string;
            /** @description The model for this turn alone. By default, the session's chosen model, or else the agent's. */
            model?: string;
            /** @description Answer busy in place of waiting behind other turns. */
            no_wait?: boolean;
            /** @description The user's message. */
            prompt: string;
            /** @description The bot or account that owns channel. */
            scope?: string;
            /** @description Describes the session, if the turn makes one. */
            session?: components["schemas"]["RunSession"];
            /** @description An existing session to take the turn in. */
            session_id?: string;
            /**
             * Format: double
             * @description Stop the agent after this long, in place of its own limit.
             */
            timeout_seconds?: number;
            /** @description If this same message is being answered now, wait until that attempt ends or its lease expires. A host that has restarted wants this. */
            wait_if_running?: boolean;
        };
        /** @description The last event of a run. */
        RunResult: {
            /** @description The agent that answered. */
            agent: string;
            /**
             * Format: date-time
             * @description When the turn was cancelled, if it was.
             */
            cancelled_at?: string;
            /** @description Who cancelled it, if they said. */
            cancelled_by?: string;
            /** @description The error's class, as in a problem. */
            code?: string;
            /**
             * @description What was known of the message: new (its prompt is now recorded), interrupted (take its turn again), running (someone is answering it) or done (see reply).
             * @enum {string}
             */
            delivery: "new" | "interrupted" | "running" | "done";
            /** @description Why it did not finish. */
            error?: string;
            /**
             * @description The class of a turn that failed.
             * @enum {string}
             */
            failure?: "auth_expired" | "rate_limited" | "agent_unavailable" | "context_full" | "agent_failed";
            /**
             * @description The resume mode that was tried first.
             * @enum {string}
             */
            first_mode?: "new" | "native" | "rebuilt" | "injected";
            /** @description All that the agent lacked in this turn. */
            left_out?: components["schemas"]["LeftOut"];
            /** @description The model that answered. */
            model?: string;
            /**
             * Format: int64
             * @description How many messages an injection left out.
             */
            omitted?: number;
            /**
             * @description How it ended, or queued or running.
             * @enum {string}
             */
            outcome: "running" | "done" | "failed" | "interrupted";
            /** @description For a watcher, the event's id. */
            position?: string;
            /** @description Who serves that model. */
            provider?: string;
            /**
             * @description How the agent got the conversation: new (there was none), native (it resumed its own session), rebuilt (from a transcript written for it) or injected (recent messages before the prompt).
             * @enum {string}
             */
            resume_mode?: "new" | "native" | "rebuilt" | "injected";
            /** @description Why the agent did not resume its own session. */
            resume_reason?: string;
            /**
             * Format: date-time
             * @description When the provider said to try again.
             */
            retry_at?: string;
            /** @description False if the store does not have all of the turn. */
            saved: boolean;
            /** @description The session that took it. */
            session_id: string;
            /** @description Why the reply ended early, such as max_tokens or refusal. */
            stop_reason?: string;
            /** @description The agent's messages, with a blank line between them. */
            text: string;
            /** @description The turn's id. */
            turn_id: string;
            /**
             * @description Always result.
             * @enum {string}
             */
            type: "result";
            /** @description What the turn used. */
            usage: components["schemas"]["Usage"];
        };
        /** @description The session that a run makes, if it needs one. */
        RunSession: {
            /** @description Any UTF-8 of up to 512 bytes, without control characters. By default, a new ULID. */
            id?: string;
            /** @description The host's own JSON object, of up to 1 MiB. */
            metadata?: {
                [key: string]: unknown;
            };
            /** @description Instructions for the agent, in every turn. */
            system_prompt?: string;
            /** @description A name for people. */
            title?: string;
        };
        /** @description An event of a turn that is running. */
        RunStep: {
            /** @description For approval, the tool call: once as pending, and again as it ended. */
            approval?: components["schemas"]["Approval"];
            /** @description In an entry event, the entry as it was saved. */
            entry?: components["schemas"]["Entry"];
            /** @description For a watcher, where to go on from. It is also the event's id. */
            position?: string;
            /** @description In a session event, the session that takes the turn. */
            session_id: string;
            /** @description The next piece of the reply, or the notice. */
            text?: string;
            /** @description In a session event, the turn's id. */
            turn_id: string;
            /**
             * @description Which event it is: session (the turn has begun), text (more of the reply), entry (one was saved) or notice (something for the operator).
             * @enum {string}
             */
            type: "session" | "text" | "entry" | "notice" | "approval";
        };
        /** @description An entry or a file that a search found. One that forks share is found once. */
        SearchHit: {
            /** @description Who wrote it, where a conversation has several people. */
            author?: string;
            /** @description The entry's id. It is empty for a file, whose seq and turn are 0. */
            entry_id: string;
            /** @description The matches in the snippet, in order. */
            highlights: components["schemas"]["Highlight"][];
            /** @description The entry is from before the session was forked. */
            inherited?: boolean;
            /**
             * Format: int64
             * @description The line of the snippet's match, from 1, in the file or in the entry's text. It is absent for a match in the tool's name alone, or in the last MiB of a text over 2 MiB.
             */
            line?: number;
            /**
             * Format: int64
             * @description That match's offset in bytes, in the text without terminal codes and JSON escapes.
             */
            offset?: number;
            /** @description The file's path in the session, if the hit is in a file. */
            path?: string;
            /** @description The entry is on a branch that the session has left. */
            rewound?: boolean;
            /**
             * Format: int64
             * @description The entry's depth, from 1.
             */
            seq: number;
            /** @description The start of that session's first prompt, if it has no title. */
            session_first_prompt?: string;
            /** @description A session that has the entry or file. */
            session_id: string;
            /** @description That session's title. */
            session_title?: string;
            /** @description One line of plain text around a match. */
            snippet: string;
            /**
             * Format: date-time
             * @description When it happened.
             */
            time: string;
            /** @description The tool of a call or a result. */
            tool_name?: string;
            /**
             * Format: int64
             * @description How many user messages there are up to and including this entry.
             */
            turn: number;
            /**
             * @description The entry's type, or file.
             * @enum {string}
             */
            type: "user_message" | "agent_message" | "thinking" | "tool_call" | "tool_result" | "compaction" | "other" | "file";
        };
        /** @description Part of a search's hits. */
        SearchPage: {
            /** @description Hits may be missing: the index is being rebuilt, or could not be given the newest entries, as when another process holds the write lock. */
            behind?: boolean;
            /** @description 10,000 or more matched, and only the newest 10,000 were ranked. */
            capped?: boolean;
            /** @description The hits, the best first. */
            hits: components["schemas"]["SearchHit"][];
            /**
             * Format: int64
             * @description How much of the store the rebuild has covered, from the newest back.
             */
            indexed_percent?: number;
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
            /** @description The index is being made again, as after an upgrade, so older hits may be missing. */
            rebuilding?: boolean;
        };
        /** @description A conversation. Its counts and usage are those of the path to its head. */
        Session: {
            /** @description The agent that took the latest turn. */
            agent?: string;
            /** @description Whether it is hidden from lists, with its cron tasks held back. */
            archived: boolean;
            /** @description The model that each turn asks for: the one that the session was created or updated with. */
            chosen_model?: string;
            /**
             * Format: date-time
             * @description When the session was created.
             */
            created_at: string;
            /** @description The directory that the agent works in. */
            cwd: string;
            /**
             * Format: int64
             * @description How many entries the history has, inherited ones included.
             */
            entries: number;
            /** @description The start of the first prompt, on one line. It is set only if there is no title. */
            first_prompt?: string;
            /** @description The last entry of the history. It is absent if there is none. */
            head_id?: string;
            /** @description The session's id, which is compared exactly. */
            id: string;
            /**
             * Format: int64
             * @description How many of those are from before the fork.
             */
            inherited_entries: number;
            /** @description What was used in another session: before the fork, or in records that an imported transcript had copied. */
            inherited_usage: components["schemas"]["Usage"];
            /**
             * Format: int64
             * @description How many user and agent messages are not blank.
             */
            messages: number;
            /** @description The host's own JSON object, of up to 1 MiB. */
            metadata?: {
                [key: string]: unknown;
            };
            /** @description The model that was last used. */
            model: string;
            /** @description Only in the answer to a fork: what it did to cron tasks so that no channel gets one job twice. */
            notices?: string[];
            /** @description Set on a child session, such as a sub-agent's log. It is forked, archived and deleted with its owner. */
            owner_id?: string;
            /** @description Who serves the model. */
            provider: string;
            /** @description The session that this one was forked from, which may be gone. */
            source_id?: string;
            /** @description All that the session has spent, whatever was rewound or cleared since. */
            spent?: components["schemas"]["Usage"];
            /** @description Instructions for the agent, in every turn. */
            system_prompt?: string;
            /** @description A name for people. */
            title: string;
            /**
             * Format: int64
             * @description How many user messages the history has.
             */
            turns: number;
            /**
             * Format: int64
             * @description How many of the uses in spent reported no cost. If any did, its cost is a lower bound.
             */
            unpriced?: number;
            /**
             * Format: date-time
             * @description When its history or description last changed.
             */
            updated_at: string;
            /** @description What the history used, without inherited_usage. */
            usage: components["schemas"]["Usage"];
        };
        /** @description Part of a list of sessions. */
        SessionPage: {
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
            /** @description The sessions, the most recently updated first. */
            sessions: components["schemas"]["Session"][];
        };
        /** @description A native session to bind. */
        SetBindingParams: {
            /** @description The directory that the native session was begun in. */
            cwd?: string;
            /** @description Make it a conflict if any other native id is bound. An empty string expects none. */
            expect_native?: string;
            /** @description The instance that holds the native session. If absent, it is in the user's own home. */
            instance_id?: string;
            /** @description What the native session was not given when it began. */
            left_out?: components["schemas"]["LeftOut"];
            /** @description The agent's own id for the session. */
            native_id: string;
            /** @description Why, for the feed and the session's story. */
            reason?: string;
            /** @description If given, it must be the running turn's token. */
            token?: string;
        };
        /** @description Where to point a channel, or what to call it. */
        SetChannelParams: {
            /** @description Make it a conflict if the channel points anywhere else. An empty string expects no channel. */
            expect_session?: string;
            /** @description Its new name for people. An empty string clears it. */
            label?: string;
            /** @description Why, for the feed and the channel's story. */
            reason?: string;
            /** @description The session to point it at. If absent, it stays where it is. */
            session_id?: string;
        };
        /** @description A new place in a chat service's feed. */
        SetCursorParams: {
            /** @description Make it a conflict if the cursor has any other value. */
            expect?: string;
            /** @description The place. Only the host knows what it means. */
            value: string;
        };
        /** @description The outcome of a tool call that was run. */
        SetToolResultParams: {
            /** @description The model's id for the call. */
            call_id: string;
            /** @description It was an error, or the call was refused permission. */
            failed?: boolean;
            /** @description The tool's output. */
            result: string;
            /** @description The running turn's token, if there is one. */
            token?: string;
        };
        /** @description Something that a snapshot left out. */
        SkippedFile: {
            /** @description Its path in the archive. */
            path: string;
            /** @description Why it was left out. */
            reason: string;
        };
        /** @description What a snapshot recorded. */
        Snapshot: {
            /**
             * Format: int64
             * @description Their size together.
             */
            bytes: number;
            /**
             * Format: int64
             * @description How many of them were new or different.
             */
            changed: number;
            /**
             * Format: int64
             * @description How many files it recorded.
             */
            files: number;
            /**
             * Format: int64
             * @description How many of the session's files it removed.
             */
            removed: number;
            /** @description What it left out. */
            skipped: components["schemas"]["SkippedFile"][];
        };
        /** @description A session that a prune spares. */
        SpaceHolder: {
            /**
             * Format: int64
             * @description The room that it takes, with its children.
             */
            bytes: number;
            /** @description The session's id. */
            session_id: string;
            /**
             * @description What keeps it.
             * @enum {string}
             */
            spared_for: "channel" | "cron_task" | "turn" | "not_archived";
            /** @description Its title. */
            title?: string;
        };
        /** @description A replacement for the end of a history. */
        SpliceParams: {
            /** @description Make the session if it does not exist. */
            create?: boolean;
            /**
             * Format: int64
             * @description How many of the last entries leave the history.
             */
            drop?: number;
            /** @description In place of drop: all of them. */
            drop_all?: boolean;
            /** @description What then follows. They have no keys of their own. */
            entries?: components["schemas"]["NewEntry"][];
            /** @description Make it a conflict if the head is any other entry. An empty string expects no history. */
            expect_head?: string;
            /** @description Makes the splice safe to retry, for as long as the session exists. */
            key?: string;
            /** @description Why, for the feed. */
            reason?: string;
            /** @description The running turn's token. While a turn runs, only its holder may change the history. */
            token?: string;
        };
        /** @description The outcome of a splice. */
        SpliceResult: {
            /**
             * Format: int64
             * @description How many entries left the history.
             */
            dropped: number;
            /** @description Those that it added, as stored. */
            entries: components["schemas"]["Entry"][];
            /** @description The earliest entry that left the history. */
            first_dropped_id?: string;
            /** @description Where it put the head. */
            head_id?: string;
            /** @description The head before it. A rewind to that undoes it. */
            old_head_id?: string;
            /** @description Set if it had been made before, with this key. The rest is its outcome then. */
            repeated?: boolean;
        };
        /** @description Why an instance's agent has stopped. */
        StopInstanceParams: {
            /** @description Destroy the instance whatever the reason. */
            destroy?: boolean;
            /** @description Any text. These, in any case, destroy the instance: task archived, task deleted, session archived, session deleted, cascade archive, cascade delete, task tree archived, task tree deleted. */
            reason?: string;
        };
        /** @description How a session or channel came to be as it is. Its sentences are for people, and their wording may change. */
        Story: {
            /** @description Older steps are left out. */
            abridged?: boolean;
            /** @description The channel, if the story is about one. */
            channel?: string;
            /** @description The channel's name for people. */
            label?: string;
            /** @description What the next turn will do. */
            next: string;
            /** @description What the agent will lack if that works. */
            next_left_out?: components["schemas"]["LeftOut"];
            /**
             * @description How the next turn will first try to give its agent the conversation.
             * @enum {string}
             */
            next_mode: "new" | "native" | "rebuilt" | "injected";
            /** @description The turn will not reach the agent. Next says why. */
            next_refused?: boolean;
            /** @description The bot or account that owns the channel. */
            scope?: string;
            /** @description The session. It is absent for a channel that has been closed. */
            session_id?: string;
            /** @description What happened, oldest first. */
            steps: components["schemas"]["StoryStep"][];
            /** @description How things stand. */
            summary: string;
        };
        /** @description The stories of the channels that have one id or label. */
        StoryList: {
            /** @description One for each such channel. */
            stories: components["schemas"]["Story"][];
        };
        /** @description One thing that happened, or a run of turns that went alike. */
        StoryStep: {
            /** @description The session is gone. Another may have its id now. */
            deleted?: boolean;
            /** @description The whole of a reason or an error that the text shortens or puts on one line. */
            detail?: string;
            /** @description It is a turn or a fire that did not finish. */
            failed?: boolean;
            /**
             * @description The class of a turn that failed.
             * @enum {string}
             */
            failure?: "auth_expired" | "rate_limited" | "agent_unavailable" | "context_full" | "agent_failed";
            /** @description At this step the agent lost some or all of the conversation. */
            forgot?: boolean;
            /** @description What it lost, where that is known. For a run of turns, each count is the highest. */
            left_out?: components["schemas"]["LeftOut"];
            /** @description At this step some or all of what an earlier one lost came back. */
            recovered?: boolean;
            /** @description The session that it happened in. */
            session_id?: string;
            /** @description What happened, for people. */
            text: string;
            /**
             * Format: date-time
             * @description When it happened.
             */
            time: string;
            /**
             * @description What kind of thing it is about.
             * @enum {string}
             */
            topic: "session" | "channel" | "binding" | "turn" | "fork" | "fire";
            /** @description The turn, or the last in a run of them. */
            turn_id?: string;
        };
        /** @description Describes a scoped token. */
        Token: {
            /**
             * @description What it allows there. Each includes those before it.
             * @enum {string}
             */
            access: "read" | "write" | "run";
            /**
             * Format: date-time
             * @description When it was made.
             */
            created_at: string;
            /**
             * Format: date-time
             * @description When it stops working, if it has an expiry.
             */
            expires_at?: string;
            /** @description What to list and revoke it by. It is no secret. */
            id: string;
            /** @description A note of who has it. */
            name?: string;
            /**
             * Format: date-time
             * @description When it was revoked, if it was.
             */
            revoked_at?: string;
            /** @description The scope whose channels and sessions it grants. */
            scope?: string;
            /** @description The session that it grants, with its children. */
            session_id?: string;
            /**
             * @description Only an active token works.
             * @enum {string}
             */
            state: "active" | "expired" | "revoked";
        };
        /** @description Part of a list of tokens. */
        TokenPage: {
            /** @description The page to ask for next; absent on the last. */
            next?: string;
            /** @description The oldest first. */
            tokens: components["schemas"]["Token"][];
        };
        /** @description What to do with a tool call. */
        ToolCheck: {
            /** @description The model's id for the call. */
            call_id: string;
            /** @description The id of that earlier call. */
            duplicate_of?: string;
            /** @description It was an error, or the call was refused permission. */
            failed?: boolean;
            /** @description The call, or the one that ran in its place, has a result. */
            finished: boolean;
            /** @description Text for the model, once it is repeating itself. The result ends with it. */
            reminder?: string;
            /** @description That result, as the model should see it. */
            result?: string;
            /** @description False for a duplicate of an earlier call in the same step. */
            run: boolean;
            /** @description End the turn after this call. */
            stop: boolean;
            /**
             * Format: int64
             * @description How many identical calls there have been in a row in this turn, this one included.
             */
            streak: number;
        };
        /** @description An entry in outline. */
        TreeEntry: {
            /** @description The entry is the last of the present history. */
            head: boolean;
            /** @description Unique in the session's tree. */
            id: string;
            /** @description The entry is from before the session was forked. */
            inherited?: boolean;
            /** @description The entry is in the present history. */
            on_path: boolean;
            /** @description The entry before this one. It is absent for the first. */
            parent_id?: string;
            /** @description The start of the content's first line. */
            preview: string;
            /**
             * Format: int64
             * @description The entry's depth, from 1.
             */
            seq: number;
            /**
             * Format: date-time
             * @description When it happened.
             */
            time: string;
            /** @description The tool of a call or a result. */
            tool_name?: string;
            /**
             * @description What the entry is. User and agent messages are the conversation, and a compaction summarises what came before it.
             * @enum {string}
             */
            type: "user_message" | "agent_message" | "thinking" | "tool_call" | "tool_result" | "compaction" | "other";
        };
        /** @description One user message, and the work on it. */
        Turn: {
            /**
             * Format: date-time
             * @description When the host said that it had delivered the result.
             */
            acked_at?: string;
            /** @description The agent that answered. */
            agent?: string;
            /**
             * Format: int64
             * @description How many times it has been begun.
             */
            attempts: number;
            /**
             * Format: date-time
             * @description When it was cancelled. If it is still running, its holder should end it.
             */
            cancelled_at?: string;
            /** @description Who cancelled it, if they said. */
            cancelled_by?: string;
            /** @description The channel that the message came from. */
            channel?: string;
            /** @description The class of the error, as in a problem, if that is known. */
            code?: string;
            /**
             * Format: date-time
             * @description When it ended.
             */
            ended_at?: string;
            /** @description Why it did not finish. */
            error?: string;
            /**
             * @description The class of a turn that failed.
             * @enum {string}
             */
            failure?: "auth_expired" | "rate_limited" | "agent_unavailable" | "context_full" | "agent_failed";
            /** @description The key of the cron fire that began the turn. */
            fire_key?: string;
            /**
             * @description The resume mode that was tried first.
             * @enum {string}
             */
            first_mode?: "new" | "native" | "rebuilt" | "injected";
            /** @description The turn's id. */
            id: string;
            /**
             * Format: date-time
             * @description When a running turn loses its session, unless it is renewed.
             */
            lease_expires_at: string;
            /** @description All that the agent lacked in this turn. */
            left_out?: components["schemas"]["LeftOut"];
            /** @description The host's id for the message. */
            message_id?: string;
            /** @description The model that answered, if the turn said. */
            model?: string;
            /**
             * Format: int64
             * @description How many messages an injection left out.
             */
            omitted?: number;
            /**
             * @description How it ended, or queued or running.
             * @enum {string}
             */
            outcome: "queued" | "running" | "done" | "failed" | "interrupted";
            /** @description The entry that holds the user's message. */
            prompt_id?: string;
            /** @description That model's provider. */
            provider?: string;
            /**
             * Format: date-time
             * @description When a detached turn was queued. Until it starts, started_at and lease_expires_at are the same.
             */
            queued_at?: string;
            /** @description The answer, which a message that is delivered again gets. */
            reply?: string;
            /**
             * @description How the agent got the conversation: new (there was none), native (it resumed its own session), rebuilt (from a transcript written for it) or injected (recent messages before the prompt).
             * @enum {string}
             */
            resume_mode?: "new" | "native" | "rebuilt" | "injected";
            /** @description Why the agent did not resume its own session. */
            resume_reason?: string;
            /**
             * Format: date-time
             * @description When the provider said to try again.
             */
            retry_at?: string;
            /** @description The bot or account that the message came through. */
            scope?: string;
            /** @description The session that took it. */
            session_id: string;
            /**
             * Format: date-time
             * @description When it began.
             */
            started_at: string;
            /** @description Why the reply ended early, such as max_tokens or refusal. */
            stop_reason?: string;
            /** @description What the turn used. */
            usage?: components["schemas"]["Usage"];
        };
        /** @description Part of a list of turns. */
        TurnPage: {
            /** @description Pass this as page to get more. It is absent on the last page; a short page need not be the last. */
            next?: string;
            /** @description The turns, in the order that the route gives. */
            turns: components["schemas"]["Turn"][];
        };
        /** @description What to change in a session. A field that is absent stays as it is, and an empty string clears one. */
        UpdateSessionParams: {
            /** @description The agent that should take its turns. */
            agent?: string;
            /** @description The directory that the agent works in. */
            cwd?: string;
            /** @description A JSON merge patch for the metadata, in which null removes a key. It is applied after metadata. */
            merge_metadata?: {
                [key: string]: unknown;
            };
            /** @description Replaces the session's metadata. */
            metadata?: {
                [key: string]: unknown;
            };
            /** @description The model that its turns should ask for. */
            model?: string;
            /** @description Who serves the model. */
            provider?: string;
            /** @description Instructions for the agent, in every turn. */
            system_prompt?: string;
            /** @description A name for people. */
            title?: string;
        };
        /** @description What a model used. */
        Usage: {
            /**
             * Format: int64
             * @description Input tokens that were read from the provider's cache.
             */
            cache_read_tokens?: number;
            /**
             * Format: int64
             * @description Input tokens that were written to the provider's cache.
             */
            cache_write_tokens?: number;
            /**
             * Format: double
             * @description The cost in US dollars, kept to a billionth.
             */
            cost_usd?: number;
            /**
             * Format: int64
             * @description Tokens sent to the model, without those read from or written to a cache.
             */
            input_tokens?: number;
            /**
             * Format: int64
             * @description Tokens that the model produced.
             */
            output_tokens?: number;
        };
        /** @description A page of a report of usage. */
        UsageReport: {
            /** @description The value of page for the next page. It is absent on the last. */
            next?: string;
            /** @description The groups, by day and then the most costly first. */
            rows: components["schemas"]["UsageRow"][];
            /** @description The sum of the rows of every page. */
            total: components["schemas"]["UsageRow"];
        };
        /** @description What one group used. Of the fields that name it, only those that were grouped by are present. */
        UsageRow: {
            /** @description The agent, if it is known. */
            agent?: string;
            /** @description The channel that the session had at the time, if any. */
            channel?: string;
            /** @description The date, in the zone that was asked for. */
            day?: string;
            /** @description The model, if it is known. */
            model?: string;
            /** @description The channel's scope. */
            scope?: string;
            /** @description The session, which may be gone. */
            session_id?: string;
            /**
             * Format: int64
             * @description How many of them reported no cost. Their tokens are counted, and their cost is unknown.
             */
            unpriced: number;
            /** @description The tokens of all the uses, and the cost of those that reported one. */
            usage: components["schemas"]["Usage"];
            /**
             * Format: int64
             * @description The number of uses of a model.
             */
            uses: number;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type AckFireParams = components['schemas']['AckFireParams'];
export type AddCronTaskParams = components['schemas']['AddCronTaskParams'];
export type AppendParams = components['schemas']['AppendParams'];
export type AppendRecordsParams = components['schemas']['AppendRecordsParams'];
export type AppendResult = components['schemas']['AppendResult'];
export type AppendedRecords = components['schemas']['AppendedRecords'];
export type Approval = components['schemas']['Approval'];
export type ApprovalPage = components['schemas']['ApprovalPage'];
export type Attachment = components['schemas']['Attachment'];
export type Backup = components['schemas']['Backup'];
export type BackupParams = components['schemas']['BackupParams'];
export type BeginTurnParams = components['schemas']['BeginTurnParams'];
export type BegunTurn = components['schemas']['BegunTurn'];
export type Binding = components['schemas']['Binding'];
export type BindingList = components['schemas']['BindingList'];
export type CallReplacement = components['schemas']['CallReplacement'];
export type CancelTurnParams = components['schemas']['CancelTurnParams'];
export type CancelTurnsParams = components['schemas']['CancelTurnsParams'];
export type ChangeItemsParams = components['schemas']['ChangeItemsParams'];
export type Channel = components['schemas']['Channel'];
export type ChannelPage = components['schemas']['ChannelPage'];
export type CheckToolParams = components['schemas']['CheckToolParams'];
export type Checkup = components['schemas']['Checkup'];
export type ClaimFiresParams = components['schemas']['ClaimFiresParams'];
export type ClaimedFire = components['schemas']['ClaimedFire'];
export type ClaimedFires = components['schemas']['ClaimedFires'];
export type ClearSessionParams = components['schemas']['ClearSessionParams'];
export type CompactParams = components['schemas']['CompactParams'];
export type CopiedFile = components['schemas']['CopiedFile'];
export type CreateSessionParams = components['schemas']['CreateSessionParams'];
export type CreateTokenParams = components['schemas']['CreateTokenParams'];
export type CreatedToken = components['schemas']['CreatedToken'];
export type CronOutlook = components['schemas']['CronOutlook'];
export type CronTask = components['schemas']['CronTask'];
export type CronTaskPage = components['schemas']['CronTaskPage'];
export type CronTime = components['schemas']['CronTime'];
export type CronTimes = components['schemas']['CronTimes'];
export type Cursor = components['schemas']['Cursor'];
export type DecideApprovalParams = components['schemas']['DecideApprovalParams'];
export type DoctorParams = components['schemas']['DoctorParams'];
export type EndTurnParams = components['schemas']['EndTurnParams'];
export type Entry = components['schemas']['Entry'];
export type EntryPage = components['schemas']['EntryPage'];
export type EntryTree = components['schemas']['EntryTree'];
export type Event = components['schemas']['Event'];
export type FeedItem = components['schemas']['FeedItem'];
export type FeedPage = components['schemas']['FeedPage'];
export type File = components['schemas']['File'];
export type FilePage = components['schemas']['FilePage'];
export type Finding = components['schemas']['Finding'];
export type Fire = components['schemas']['Fire'];
export type FirePage = components['schemas']['FirePage'];
export type ForkParams = components['schemas']['ForkParams'];
export type Health = components['schemas']['Health'];
export type Highlight = components['schemas']['Highlight'];
export type ImportProblem = components['schemas']['ImportProblem'];
export type ImportReport = components['schemas']['ImportReport'];
export type ImportResult = components['schemas']['ImportResult'];
export type ImportTally = components['schemas']['ImportTally'];
export type Instance = components['schemas']['Instance'];
export type InstancePage = components['schemas']['InstancePage'];
export type ItemChange = components['schemas']['ItemChange'];
export type ItemPage = components['schemas']['ItemPage'];
export type LeftOut = components['schemas']['LeftOut'];
export type Lineage = components['schemas']['Lineage'];
export type Mount = components['schemas']['Mount'];
export type NativeSession = components['schemas']['NativeSession'];
export type NewAttachment = components['schemas']['NewAttachment'];
export type NewEntry = components['schemas']['NewEntry'];
export type OpenChannelParams = components['schemas']['OpenChannelParams'];
export type OutOfReach = components['schemas']['OutOfReach'];
export type PrepareInstanceParams = components['schemas']['PrepareInstanceParams'];
export type PreparedInstance = components['schemas']['PreparedInstance'];
export type Problem = components['schemas']['Problem'];
export type Prompt = components['schemas']['Prompt'];
export type PruneParams = components['schemas']['PruneParams'];
export type Pruned = components['schemas']['Pruned'];
export type PrunedSession = components['schemas']['PrunedSession'];
export type PutLogSummaryParams = components['schemas']['PutLogSummaryParams'];
export type QueryParams = components['schemas']['QueryParams'];
export type QueryResult = components['schemas']['QueryResult'];
export type QueuedTurn = components['schemas']['QueuedTurn'];
export type RecordLog = components['schemas']['RecordLog'];
export type RecordLogPage = components['schemas']['RecordLogPage'];
export type RecordPage = components['schemas']['RecordPage'];
export type RecordSummary = components['schemas']['RecordSummary'];
export type RedactParams = components['schemas']['RedactParams'];
export type Redaction = components['schemas']['Redaction'];
export type Relative = components['schemas']['Relative'];
export type RenewFireParams = components['schemas']['RenewFireParams'];
export type RenewTurnParams = components['schemas']['RenewTurnParams'];
export type RequestApprovalParams = components['schemas']['RequestApprovalParams'];
export type ResetChannelParams = components['schemas']['ResetChannelParams'];
export type ResumePromptParams = components['schemas']['ResumePromptParams'];
export type RewindParams = components['schemas']['RewindParams'];
export type RunParams = components['schemas']['RunParams'];
export type RunResult = components['schemas']['RunResult'];
export type RunSession = components['schemas']['RunSession'];
export type RunStep = components['schemas']['RunStep'];
export type SearchHit = components['schemas']['SearchHit'];
export type SearchPage = components['schemas']['SearchPage'];
export type Session = components['schemas']['Session'];
export type SessionPage = components['schemas']['SessionPage'];
export type SetBindingParams = components['schemas']['SetBindingParams'];
export type SetChannelParams = components['schemas']['SetChannelParams'];
export type SetCursorParams = components['schemas']['SetCursorParams'];
export type SetToolResultParams = components['schemas']['SetToolResultParams'];
export type SkippedFile = components['schemas']['SkippedFile'];
export type Snapshot = components['schemas']['Snapshot'];
export type SpaceHolder = components['schemas']['SpaceHolder'];
export type SpliceParams = components['schemas']['SpliceParams'];
export type SpliceResult = components['schemas']['SpliceResult'];
export type StopInstanceParams = components['schemas']['StopInstanceParams'];
export type Story = components['schemas']['Story'];
export type StoryList = components['schemas']['StoryList'];
export type StoryStep = components['schemas']['StoryStep'];
export type Token = components['schemas']['Token'];
export type TokenPage = components['schemas']['TokenPage'];
export type ToolCheck = components['schemas']['ToolCheck'];
export type TreeEntry = components['schemas']['TreeEntry'];
export type Turn = components['schemas']['Turn'];
export type TurnPage = components['schemas']['TurnPage'];
export type UpdateSessionParams = components['schemas']['UpdateSessionParams'];
export type Usage = components['schemas']['Usage'];
export type UsageReport = components['schemas']['UsageReport'];
export type UsageRow = components['schemas']['UsageRow'];
export type $defs = Record<string, never>;
export interface operations {
    health: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Health"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-approvals": {
        parameters: {
            query?: {
                /** @description Only those of this session. */
                session_id?: string;
                /** @description Only those of this turn. */
                turn_id?: string;
                /** @description Only those of turns that came through this bot or account. */
                scope?: string;
                /** @description Only those of turns that came from this channel. */
                channel?: string;
                /** @description Also list those that are no longer pending. */
                all?: boolean;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ApprovalPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "request-approval": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RequestApprovalParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Approval"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-approval": {
        parameters: {
            query?: {
                /** @description How long to wait while it is pending. The answer comes after 90 at the latest. */
                wait_seconds?: number;
            };
            header?: never;
            path: {
                /** @description The approval's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Approval"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "decide-approval": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The approval's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["DecideApprovalParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Approval"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    backup: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["BackupParams"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Backup"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-channels": {
        parameters: {
            query?: {
                /** @description Only this bot's or account's channels. */
                scope?: string;
                /** @description Only the channels that point at this session. */
                session_id?: string;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ChannelPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-channel": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Channel"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "set-channel": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["SetChannelParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Channel"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "close-channel": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
                /** @description A conflict if the channel points at any other. */
                expect_session?: string;
                /** @description Why, for the feed and the channel's story. */
                reason?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-channel-bindings": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["BindingList"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-channel-binding": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
                /** @description The agent's name, percent-encoded. */
                agent: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Binding"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "set-channel-binding": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
                /** @description The agent's name, percent-encoded. */
                agent: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SetBindingParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Binding"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "delete-channel-binding": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
                /** @description Make it a conflict if any other native id is bound. */
                expect_native?: string;
                /** @description The token of the running turn, if there is one. */
                token?: string;
                /** @description Why, for the feed and the session's story. */
                reason?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
                /** @description The agent's name, percent-encoded. */
                agent: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-channel-entries": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
                /** @description The latest compaction and what it kept, in place of all before it. */
                effective?: boolean;
                /** @description An entry id to start after. */
                after?: string;
                /** @description An entry id to stop before. */
                before?: string;
                /** @description Only this many entries from the end. */
                last?: number;
                /** @description The most entries in the page; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["EntryPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "append-channel-entries": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["AppendParams"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AppendResult"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "open-channel": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["OpenChannelParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Channel"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "reset-channel": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["ResetChannelParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Channel"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "rewind-channel": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel; "default" if not given. */
                scope?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id, percent-encoded. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["RewindParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "why-channel": {
        parameters: {
            query?: {
                /** @description The bot or account that owns the channel. By default, every scope. */
                scope?: string;
                /** @description The agent to predict the next turn for. By default, the one that a run with no agent would take. */
                agent?: string;
            };
            header?: never;
            path: {
                /** @description The channel's id or label, percent-encoded. It may have been closed. */
                channel: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["StoryList"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    compact: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["CompactParams"];
            };
        };
        responses: {
            /** @description A stream. The schema is that of each line, or of each event's data. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": components["schemas"]["RunStep"] | components["schemas"]["RunResult"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "ack-fire": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["AckFireParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Fire"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "claim-fires": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["ClaimFiresParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ClaimedFires"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "next-cron-times": {
        parameters: {
            query: {
                /** @description A cron expression, such as 0 7 * * mon-fri or @daily. */
                expr: string;
                /** @description The IANA time zone to read the expression in; UTC by default. */
                zone?: string;
                /** @description List the times after this one; now by default. */
                from?: string;
                /** @description How many times to list, from 1 to 1000; 5 by default. */
                count?: number;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CronTimes"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "renew-fire": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RenewFireParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Fire"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-cron-tasks": {
        parameters: {
            query?: {
                /** @description Only tasks with this tag, as KEY=VALUE; may be repeated. */
                tag?: string[];
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CronTaskPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-cron-task": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The task's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CronTask"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "delete-cron-task": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The task's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-fires": {
        parameters: {
            query?: {
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path: {
                /** @description The task's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FirePage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-cron-outlook": {
        parameters: {
            query?: {
                /** @description How many coming times to list, from 1 to 1000; 3 by default. */
                count?: number;
            };
            header?: never;
            path: {
                /** @description The task's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CronOutlook"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "pause-cron-task": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The task's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CronTask"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "resume-cron-task": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The task's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CronTask"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-cursor": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The bot or account, percent-encoded. */
                scope: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Cursor"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "set-cursor": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The bot or account, percent-encoded. */
                scope: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SetCursorParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Cursor"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    doctor: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["DoctorParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Checkup"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "follow-feed": {
        parameters: {
            query?: {
                /** @description A position from the feed, or oldest. By default, now. */
                after?: string;
                /** @description Only this session's events. */
                session_id?: string;
                /** @description Only the events of this bot or account. */
                scope?: string;
                /** @description A kind of event, such as entries_appended or fire_ended; may be repeated. */
                kind?: string[];
            };
            header?: {
                /** @description A position, which overrides after. */
                "Last-Event-ID"?: string;
            };
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A stream. The schema is that of each line, or of each event's data. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": components["schemas"]["FeedItem"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "read-feed": {
        parameters: {
            query?: {
                /** @description A position from the feed, or oldest. By default, now. */
                after?: string;
                /** @description Only this session's events. */
                session_id?: string;
                /** @description Only the events of this bot or account. */
                scope?: string;
                /** @description A kind of event, such as entries_appended or fire_ended; may be repeated. */
                kind?: string[];
                /** @description How long to wait if there is nothing. The answer comes after 90 at the latest. */
                wait_seconds?: number;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FeedPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    import: {
        parameters: {
            query?: {
                /** @description The file's name, from which some agents take the session's id. Nothing on the server is read. */
                name?: string;
                /** @description A format of docs/migrating.md, such as claude; detected by default. */
                format?: string;
                /** @description Report what would happen, and write nothing. */
                dry_run?: boolean;
                /** @description Refuse a session whose source is damaged. */
                strict?: boolean;
                /** @description Let imported cron tasks fire; they arrive paused by default. */
                keep_cron_active?: boolean;
                /** @description The IANA zone of kimi-code's cron tasks; UTC by default. */
                zone?: string;
                /** @description The agent whose sessions a channel map names. */
                agent?: string;
                /** @description The scope of a channel map's channels. */
                scope?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ImportReport"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-instances": {
        parameters: {
            query?: {
                /** @description Only this session's instances. */
                session_id?: string;
                /** @description Only this agent's instances. */
                agent?: string;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["InstancePage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "prepare-instance": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PrepareInstanceParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["PreparedInstance"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-instance": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The instance's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Instance"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "stop-instance": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The instance's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["StopInstanceParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Instance"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    prune: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["PruneParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Pruned"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-records": {
        parameters: {
            query: {
                /** @description The SDK's project key. */
                project: string;
                /** @description The SDK's id for the session. */
                native_id: string;
                /** @description A sub-agent's log; the main one by default. */
                subpath?: string;
                /** @description The most items in the page, from 1 to 1000, which is the default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RecordPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "append-records": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["AppendRecordsParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AppendedRecords"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "delete-records": {
        parameters: {
            query: {
                /** @description The SDK's project key. */
                project: string;
                /** @description The SDK's id for the session. */
                native_id: string;
                /** @description A sub-agent's log; the main one by default. */
                subpath?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-record-logs": {
        parameters: {
            query?: {
                /** @description Only this project's. */
                project?: string;
                /** @description Only those with this id of the SDK's. */
                native_id?: string;
                /** @description List sub-agents' logs in place of main ones. */
                subpaths?: boolean;
                /** @description Only the log of this session of the store. */
                session?: string;
                /** @description The name of the summary to give with each. */
                summary?: string;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RecordLogPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "put-record-summary": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PutLogSummaryParams"];
            };
        };
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    redact: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RedactParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Redaction"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    run: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RunParams"];
            };
        };
        responses: {
            /** @description A stream. The schema is that of each line, or of each event's data. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": components["schemas"]["RunStep"] | components["schemas"]["RunResult"];
                };
            };
            /** @description With detach, the turn as it was queued. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["QueuedTurn"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    search: {
        parameters: {
            query?: {
                /** @description Words that an entry must all have. "Quoted words" must be side by side; word* is a prefix. */
                q?: string;
                /** @description Only this session's history, with what it inherited. It cannot be combined with channel or scope. */
                session_id?: string;
                /** @description A channel's name or label. */
                channel?: string;
                /** @description Only the sessions that this scope's channels have or once had. */
                scope?: string;
                /** @description With session_id, channel or scope, also the branches that a rewind has left. Any other search has them. */
                rewound?: boolean;
                /** @description Only the sessions that have this agent, or are bound to it. */
                agent?: string;
                /** @description Only the sessions whose cwd is this directory, or is under it. */
                cwd?: string;
                /** @description Only entries of this type, such as user_message or tool_result; or file, for files alone. */
                type?: string;
                /** @description Only the entries that this author wrote. */
                author?: string;
                /** @description Only entries and files from this time on. */
                since?: string;
                /** @description Only entries and files from before this time. */
                until?: string;
                /** @description Also search the sessions' text files. Their hits alternate with those of entries. */
                files?: boolean;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SearchPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "rebuild-search-index": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-sessions": {
        parameters: {
            query?: {
                /** @description Part of the id or the title, whatever its case and accents. */
                match?: string;
                /** @description Only sessions with exactly this working directory. */
                cwd?: string;
                /** @description Only sessions whose agent this is, or that have a native session of it. */
                agent?: string;
                /** @description Whether to include archived sessions, or to list only those. By default they are left out. */
                archived?: "exclude" | "include" | "only";
                /** @description Only sessions whose metadata has this top-level KEY=VALUE; may be repeated. */
                metadata?: string[];
                /** @description List the children of this session. */
                owner_id?: string;
                /** @description List child sessions among the others. */
                include_children?: boolean;
                /** @description Leave out sessions that belong, or once belonged, to a channel. */
                no_channel?: boolean;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SessionPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "create-session": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["CreateSessionParams"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-session": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "delete-session": {
        parameters: {
            query?: {
                /** @description Succeed even if there is no such session. */
                missing_ok?: boolean;
                /** @description The token of the running turn, if there is one. */
                token?: string;
                /** @description Why, for the feed. */
                reason?: string;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "update-session": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["UpdateSessionParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "archive-session": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-session-bindings": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["BindingList"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-session-binding": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
                /** @description The agent's name, percent-encoded. */
                agent: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Binding"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "set-session-binding": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
                /** @description The agent's name, percent-encoded. */
                agent: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SetBindingParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Binding"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "delete-session-binding": {
        parameters: {
            query?: {
                /** @description Make it a conflict if any other native id is bound. */
                expect_native?: string;
                /** @description The token of the running turn, if there is one. */
                token?: string;
                /** @description Why, for the feed and the session's story. */
                reason?: string;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
                /** @description The agent's name, percent-encoded. */
                agent: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "checkout-files": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/x-tar": string;
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "clear-session": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["ClearSessionParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-context": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["ResumePromptParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Prompt"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-session-cron-tasks": {
        parameters: {
            query?: {
                /** @description Only tasks with this tag, as KEY=VALUE; may be repeated. */
                tag?: string[];
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CronTaskPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "add-cron-task": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["AddCronTaskParams"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CronTask"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-entries": {
        parameters: {
            query?: {
                /** @description The latest compaction and what it kept, in place of all before it. */
                effective?: boolean;
                /** @description An entry id to start after. */
                after?: string;
                /** @description An entry id to stop before. */
                before?: string;
                /** @description Only this many entries from the end. */
                last?: number;
                /** @description The most entries in the page; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["EntryPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "append-entries": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["AppendParams"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AppendResult"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-entry": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
                /** @description The entry's id, percent-encoded. */
                entry: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Entry"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "export-session": {
        parameters: {
            query?: {
                /** @description A format of docs/migrating.md, such as claude, markdown or html; bundle by default. */
                format?: string;
                /** @description Only what a model would be sent: the latest summary and what follows it. */
                effective?: boolean;
                /** @description The session's id in an agent's transcript. */
                native_id?: string;
                /** @description The session's directory in an agent's transcript. Nothing there is read. */
                cwd?: string;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": string;
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-files": {
        parameters: {
            query?: {
                /** @description Only paths that start with this. */
                prefix?: string;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FilePage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-file": {
        parameters: {
            query?: never;
            header?: {
                /** @description One range, such as bytes=0-1023, which is answered with 206. */
                Range?: string;
            };
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
                /** @description The file's path, percent-encoded; its slashes need not be. */
                path: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": string;
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "put-file": {
        parameters: {
            query?: {
                /** @description Mark the file as executable when it is checked out. */
                executable?: boolean;
            };
            header?: {
                /** @description Go on only if the file has one of these ETags, or with * if it exists; otherwise 412. A file's ETag is its SHA-256 in quotes. */
                "If-Match"?: string;
                /** @description Go on only if the file has none of these ETags, or with * if it does not exist; otherwise 412. */
                "If-None-Match"?: string;
            };
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
                /** @description The file's path, percent-encoded; its slashes need not be. */
                path: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    ETag?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["File"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "delete-file": {
        parameters: {
            query?: {
                /** @description Succeed even if there is no such file. */
                missing_ok?: boolean;
            };
            header?: {
                /** @description Go on only if the file has one of these ETags, or with * if it exists; otherwise 412. A file's ETag is its SHA-256 in quotes. */
                "If-Match"?: string;
                /** @description Go on only if the file has none of these ETags, or with * if it does not exist; otherwise 412. */
                "If-None-Match"?: string;
            };
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
                /** @description The file's path, percent-encoded; its slashes need not be. */
                path: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description No Content */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "fork-session": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["ForkParams"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "stream-history": {
        parameters: {
            query?: {
                /** @description The latest compaction and what it kept, in place of all before it. */
                effective?: boolean;
                /** @description An entry id to start after. */
                after?: string;
                /** @description An entry id to stop before. */
                before?: string;
                /** @description Only this many entries from the end. */
                last?: number;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A stream. The schema is that of each line, or of each event's data. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/x-ndjson": components["schemas"]["Entry"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-items": {
        parameters: {
            query?: {
                /** @description Only this many items from the end. It has no effect with page. */
                last?: number;
                /** @description The most items in the page, from 1 to 1000, which is the default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ItemPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "change-items": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["ChangeItemsParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ItemChange"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-lineage": {
        parameters: {
            query?: {
                /** @description List siblings and cousins too. */
                family?: boolean;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Lineage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "rewind-session": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["RewindParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "snapshot-files": {
        parameters: {
            query?: {
                /** @description A pattern to leave out, such as *.log or /cache. */
                exclude?: string[];
                /** @description Keep state.json, logs and wire.jsonl. */
                all?: boolean;
                /** @description Remove the session's files that the archive lacks. */
                prune?: boolean;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/x-tar": string;
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Snapshot"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "splice-session": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["SpliceParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SpliceResult"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "check-tool": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["CheckToolParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ToolCheck"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "set-tool-result": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SetToolResultParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ToolCheck"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-tree": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["EntryTree"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-turns": {
        parameters: {
            query?: {
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TurnPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "unarchive-session": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "why-session": {
        parameters: {
            query?: {
                /** @description The agent to predict the next turn for. By default, the one that a run with no agent would take. */
                agent?: string;
            };
            header?: never;
            path: {
                /** @description The session's id, percent-encoded. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Story"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    query: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["QueryParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["QueryResult"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-tokens": {
        parameters: {
            query?: {
                /** @description Only those for this session. */
                session_id?: string;
                /** @description Only those for this scope. */
                scope?: string;
                /** @description Also list those that have expired or been revoked. */
                all?: boolean;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TokenPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "create-token": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["CreateTokenParams"];
            };
        };
        responses: {
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CreatedToken"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "revoke-token": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The token's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Token"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "list-waiting-turns": {
        parameters: {
            query?: {
                /** @description List the results that wait for an acknowledgement, in the order that they came. */
                undelivered?: boolean;
                /** @description List the turns that have not started, in order of arrival. */
                queued?: boolean;
                /** @description Keep only this session's. */
                session_id?: string;
                /** @description Keep only this scope's. */
                scope?: string;
                /** @description Keep only this channel's. */
                channel?: string;
                /** @description With undelivered, how long to wait if there are none. The answer comes after 90 at the latest. */
                wait_seconds?: number;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TurnPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "begin-turn": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["BeginTurnParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["BegunTurn"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "cancel-turns": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["CancelTurnsParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TurnPage"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "end-turn": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["EndTurnParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Turn"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "renew-turn": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RenewTurnParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Turn"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-turn": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The turn's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Turn"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "ack-turn": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The turn's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Turn"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "cancel-turn": {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The turn's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["CancelTurnParams"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Turn"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "watch-turn": {
        parameters: {
            query?: {
                /** @description An event's id. By default, the turn's start. */
                after?: string;
            };
            header?: {
                /** @description An event's id, which overrides after. */
                "Last-Event-ID"?: string;
            };
            path: {
                /** @description The turn's id. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A stream. The schema is that of each line, or of each event's data. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": components["schemas"]["RunStep"] | components["schemas"]["RunResult"];
                };
            };
            /** @description The client has had the result already. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    "get-usage": {
        parameters: {
            query?: {
                /** @description Any of day, session, channel, agent and model, with commas between. With none, there is one row. */
                by?: string[];
                /** @description Only uses from this time on. */
                since?: string;
                /** @description Only uses before this time. */
                until?: string;
                /** @description The IANA zone in which days are counted; UTC by default. */
                zone?: string;
                /** @description Only this session's uses. It may be gone. */
                session?: string;
                /** @description Only this scope's uses. */
                scope?: string;
                /** @description Only the uses of the channel that has this id or label. */
                channel?: string;
                /** @description Only this agent's uses. */
                agent?: string;
                /** @description Only this model's uses. */
                model?: string;
                /** @description The most items in the page, from 1 to 1000; 100 by default. A page also ends once it holds 8 MiB. */
                limit?: number;
                /** @description The value of next in the page before. */
                page?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["UsageReport"];
                };
            };
            /** @description Error */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
}
