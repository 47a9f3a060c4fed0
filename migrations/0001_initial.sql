-- One schema for SQLite and PostgreSQL: text ids, times in Unix seconds, and BYTEA for ciphertext only.

CREATE TABLE data_keys (
    id BIGINT PRIMARY KEY,
    wrapped BYTEA NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE operator_keys (
    slot BIGINT PRIMARY KEY CHECK (slot = 1),
    hash TEXT NOT NULL
);

CREATE TABLE tenants (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    -- The vendor that made this customer; NULL if the operator did.
    maker_id TEXT REFERENCES tenants (id) DEFERRABLE INITIALLY DEFERRED,
    created_at BIGINT NOT NULL,
    audit_length BIGINT NOT NULL DEFAULT 0,
    audit_head TEXT NOT NULL DEFAULT '',
    -- The latest verification of its chain. It is encrypted, so whoever can alter the chain cannot forge it.
    audit_verified BYTEA
);
CREATE INDEX tenants_by_maker ON tenants (maker_id, id);

CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    hash TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
);
CREATE INDEX api_keys_by_tenant ON api_keys (tenant_id, id);

-- The console's sessions. `key_id` is an API key's id, or the digest of the operator's key.
CREATE TABLE sessions (
    digest TEXT PRIMARY KEY,
    key_id TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE skills (
    id TEXT PRIMARY KEY,
    vendor_id TEXT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    default_version BIGINT NOT NULL,
    -- The last number given out. None is used twice.
    last_number BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    -- JSON, for grants that set none.
    price TEXT,
    -- A deleted skill keeps its row, for the ledger.
    deleted_at BIGINT
);
CREATE UNIQUE INDEX skills_in_use ON skills (vendor_id, name) WHERE deleted_at IS NULL;
CREATE INDEX skills_by_vendor ON skills (vendor_id, id);
CREATE INDEX skills_by_name ON skills (name);

CREATE TABLE skill_versions (
    id TEXT PRIMARY KEY,
    skill_id TEXT NOT NULL REFERENCES skills (id),
    number BIGINT NOT NULL,
    exposure TEXT NOT NULL,
    card TEXT NOT NULL,
    warnings BYTEA NOT NULL,
    package_blob TEXT NOT NULL,
    dependencies_blob TEXT,
    created_at BIGINT NOT NULL,
    -- A keyed digest of the hash that a signature covers.
    content_digest TEXT NOT NULL,
    -- These three are NULL unless it came with a valid signature.
    signer TEXT,
    signer_key TEXT,
    claim TEXT,
    UNIQUE (skill_id, number)
);

-- A revoked grant keeps its row, so that its hold outlives it.
CREATE TABLE grants (
    skill_id TEXT NOT NULL REFERENCES skills (id),
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    id TEXT NOT NULL,
    tier TEXT NOT NULL,
    policy TEXT NOT NULL,
    limits TEXT NOT NULL,
    versions TEXT NOT NULL,
    -- 1 if the customer is exempt from the probe auditor.
    what_if BIGINT NOT NULL,
    price TEXT,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT,
    held_at BIGINT,
    -- Findings up to this id came before the last release, and count towards no later hold.
    forgiven_until TEXT NOT NULL DEFAULT '',
    -- No less than what the ledger has within a window of this many seconds, so that most claims need not sum it.
    claimed_tasks BIGINT NOT NULL DEFAULT 0,
    claimed_decisions BIGINT NOT NULL DEFAULT 0,
    claimed_window BIGINT,
    PRIMARY KEY (skill_id, tenant_id)
);
CREATE INDEX grants_by_tenant ON grants (tenant_id, skill_id);

-- An empty blob, by which a gateway knows that its blob store is this database's.
CREATE TABLE blob_marks (
    slot BIGINT PRIMARY KEY CHECK (slot = 1),
    id TEXT NOT NULL
);

-- Blobs whose rows are deleted, so that a crash cannot leave them behind.
CREATE TABLE condemned_blobs (id TEXT PRIMARY KEY);

-- A file's content is the blob with the same id.
CREATE TABLE files (
    id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    name BYTEA NOT NULL,
    bytes BIGINT NOT NULL,
    purpose TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    -- The task that it came in or out with, and is deleted with.
    task_id TEXT
);
CREATE INDEX files_by_tenant ON files (tenant_id, id);
CREATE INDEX files_by_task ON files (task_id) WHERE task_id IS NOT NULL;
CREATE INDEX files_expiring ON files (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    skill_id TEXT NOT NULL REFERENCES skills (id),
    version BIGINT NOT NULL,
    tier TEXT NOT NULL,
    status TEXT NOT NULL,
    error TEXT,
    -- 1 if the policy let the vendor read the task when it was submitted.
    vendor_may_read BIGINT NOT NULL,
    -- Rises with each claim, and fences off a worker that lost its lease.
    attempt BIGINT NOT NULL,
    -- When a worker may next claim the task; NULL once it has ended.
    lease_until BIGINT,
    -- 'sandbox' if it needs one from its start, or else 'model'.
    lane TEXT NOT NULL,
    -- Its place in its lane's queue. Each tenant's tasks take successive turns, so tenants alternate.
    turn BIGINT NOT NULL,
    -- How many attempts ended in a wait, a shutdown, an outage or a clash over state, which are no fault of the task.
    pauses BIGINT NOT NULL DEFAULT 0,
    has_effects BIGINT NOT NULL DEFAULT 0,
    -- JSON: each status that its effects had when it ended. Their rows may go before it does.
    effect_statuses TEXT,
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    -- What webhooks are told that it is when it ends; NULL if they are not told.
    announce_as TEXT,
    -- How many seconds it is kept after its end; NULL for ever.
    retention BIGINT,
    expires_at BIGINT,
    -- A keyed digest of the text that it released, by which that is known when a chat sends it back.
    answer_digest TEXT,
    -- The same with the remarks that were streamed before it, if there were any.
    spoken_digest TEXT
);
CREATE INDEX tasks_by_spoken ON tasks (spoken_digest) WHERE spoken_digest IS NOT NULL;
CREATE INDEX tasks_by_answer ON tasks (answer_digest) WHERE answer_digest IS NOT NULL;
CREATE INDEX tasks_expiring ON tasks (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX tasks_by_tenant ON tasks (tenant_id, id);
CREATE INDEX tasks_unfinished ON tasks (lease_until) WHERE lease_until IS NOT NULL;
CREATE INDEX tasks_queued ON tasks (lane, turn, id) WHERE status = 'queued';
CREATE INDEX tasks_served ON tasks (lane, turn) WHERE status = 'running' AND turn > 0;
CREATE INDEX tasks_queued_by_tenant ON tasks (tenant_id, lane, turn) WHERE status = 'queued';

-- Apart from the task's row, which is rewritten at every renewal of its lease.
CREATE TABLE task_contents (
    task_id TEXT NOT NULL REFERENCES tasks (id),
    kind TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (task_id, kind)
);

CREATE TABLE task_events (
    task_id TEXT NOT NULL REFERENCES tasks (id),
    number BIGINT NOT NULL,
    kind TEXT NOT NULL,
    content BYTEA,
    PRIMARY KEY (task_id, number)
);

CREATE TABLE idempotency_keys (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    key_digest TEXT NOT NULL,
    body_digest TEXT NOT NULL,
    task_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- 'key' for a caller's own, or the 'first_try' or 'retry' of a client that sends none.
    kind TEXT NOT NULL,
    PRIMARY KEY (tenant_id, key_digest)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

-- One row for each task. `tasks` and `decisions` count against the budget, whether billed or not.
CREATE TABLE ledger (
    task_id TEXT PRIMARY KEY,
    skill_id TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    tasks BIGINT NOT NULL,
    decisions BIGINT NOT NULL,
    -- Thousandths of a bit: what new answers could carry, and what is set aside until the task ends.
    millibits BIGINT NOT NULL DEFAULT 0,
    reserved_millibits BIGINT NOT NULL DEFAULT 0,
    billed_tasks BIGINT NOT NULL DEFAULT 0,
    billed_decisions BIGINT NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    twin_input_tokens BIGINT NOT NULL DEFAULT 0,
    twin_output_tokens BIGINT NOT NULL DEFAULT 0,
    -- What the provider charges for all four, in billionths of its currency.
    cost BIGINT NOT NULL DEFAULT 0,
    -- JSON: the price when the task was accepted, or ''.
    price TEXT NOT NULL DEFAULT '',
    -- 1 once it is added to `ledger_days`. It never changes after that.
    is_summed BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX ledger_by_tenant
    ON ledger (tenant_id, is_summed, created_at, skill_id, tasks, decisions, millibits, reserved_millibits);
CREATE INDEX ledger_by_skill ON ledger (skill_id, is_summed, created_at);
CREATE INDEX ledger_unsummed ON ledger (created_at) WHERE is_summed = 0;

-- The ledger's sums by day in UTC, so that a budget or a bill need not read every task.
CREATE TABLE ledger_days (
    tenant_id TEXT NOT NULL,
    skill_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    price TEXT NOT NULL,
    tasks BIGINT NOT NULL,
    decisions BIGINT NOT NULL,
    millibits BIGINT NOT NULL,
    billed_tasks BIGINT NOT NULL,
    billed_decisions BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    twin_input_tokens BIGINT NOT NULL,
    twin_output_tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, skill_id, created_at, price)
);
CREATE INDEX ledger_days_by_skill ON ledger_days (skill_id, created_at);

-- The short pieces of a skill that a customer has received. Like the ledger, it outlives the grant.
CREATE TABLE received_pieces (
    skill_id TEXT NOT NULL REFERENCES skills (id),
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    revision BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (skill_id, tenant_id)
);

-- Versions are never changed. The highest of a name is in force.
CREATE TABLE policy_versions (
    id TEXT PRIMARY KEY,
    vendor_id TEXT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    number BIGINT NOT NULL,
    text BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (vendor_id, name, number)
);

CREATE TABLE findings (
    id TEXT PRIMARY KEY,
    skill_id TEXT NOT NULL REFERENCES skills (id),
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    task_id TEXT,
    kind TEXT NOT NULL,
    -- 'counted' towards a hold, only 'noted', or 'monitored' by a defence that changed nothing.
    standing TEXT NOT NULL,
    -- NULL once it has expired, as it may quote the customer.
    detail BYTEA,
    created_at BIGINT NOT NULL,
    -- A digest of what it is about, if that is to be told only once in a while.
    topic TEXT,
    expires_at BIGINT,
    -- That of its task, whose files its evidence names. It outlives the task.
    version BIGINT
);
CREATE INDEX findings_expiring ON findings (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX findings_by_topic ON findings (skill_id, topic, created_at) WHERE topic IS NOT NULL;
CREATE INDEX findings_by_skill ON findings (skill_id, id, tenant_id);
CREATE INDEX findings_by_grant ON findings (skill_id, tenant_id, kind, created_at);

-- Each distinct answer that a customer has received. `operation` is empty for a shielded script's run.
CREATE TABLE decisions (
    skill_id TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    operation TEXT NOT NULL,
    task_id TEXT NOT NULL,
    millibits BIGINT NOT NULL,
    -- The case and its result; NULL for a script, and once it has expired.
    content BYTEA,
    expires_at BIGINT,
    PRIMARY KEY (skill_id, tenant_id, digest)
);
CREATE INDEX decisions_expiring ON decisions (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX decisions_by_operation ON decisions (skill_id, operation, task_id, tenant_id) WHERE content IS NOT NULL;

-- The probe auditor's window. `position` counts a grant's cases up to the end of the batch.
CREATE TABLE case_batches (
    skill_id TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    weight BIGINT NOT NULL,
    -- 1 once it has been compared with other customers' cases; NULL if it has only a task's wording.
    pooled BIGINT,
    content BYTEA NOT NULL,
    expires_at BIGINT,
    PRIMARY KEY (skill_id, tenant_id, position)
);
CREATE INDEX case_batches_expiring ON case_batches (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX case_batches_in_order ON case_batches (skill_id, pooled, id, weight) WHERE pooled IS NOT NULL;

-- Grants with cases or decisions that the background work has yet to look at.
CREATE TABLE review_queue (
    skill_id TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    revision BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    PRIMARY KEY (skill_id, tenant_id)
);

-- NULL if the skill failed on its reference cases.
CREATE TABLE reference_results (
    skill_id TEXT NOT NULL REFERENCES skills (id),
    version BIGINT NOT NULL,
    operation TEXT NOT NULL,
    content BYTEA,
    PRIMARY KEY (skill_id, version, operation)
);

-- The last reading of each hour. `tenant_id` is empty for all customers pooled.
CREATE TABLE exposures (
    id TEXT PRIMARY KEY,
    skill_id TEXT NOT NULL REFERENCES skills (id),
    tenant_id TEXT NOT NULL,
    operation TEXT NOT NULL,
    version BIGINT NOT NULL,
    decisions BIGINT NOT NULL,
    thousandths BIGINT,
    measured_at BIGINT NOT NULL,
    is_latest BIGINT NOT NULL
);
CREATE INDEX exposures_by_skill ON exposures (skill_id, is_latest, tenant_id, operation);

CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    content BYTEA NOT NULL,
    last_error TEXT,
    created_at BIGINT NOT NULL
);
CREATE INDEX webhooks_by_tenant ON webhooks (tenant_id, id);

-- An outbox: a row is made with its event, and goes when it is delivered or given up.
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    webhook_id TEXT NOT NULL,
    content BYTEA NOT NULL,
    attempt BIGINT NOT NULL,
    due_at BIGINT NOT NULL
);
CREATE INDEX deliveries_due ON deliveries (due_at, id);
CREATE INDEX deliveries_by_webhook ON deliveries (webhook_id);

CREATE TABLE audit_records (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    number BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,
    hash TEXT NOT NULL,
    -- The id of the state folder whose digest it has.
    subject TEXT,
    PRIMARY KEY (tenant_id, number)
);
CREATE INDEX audit_records_by_subject ON audit_records (subject, number) WHERE subject IS NOT NULL;

-- A leased queue, like the tasks. `lease_until` is null once one has ended.
CREATE TABLE assessments (
    id TEXT PRIMARY KEY,
    skill_id TEXT NOT NULL REFERENCES skills (id),
    vendor_id TEXT NOT NULL REFERENCES tenants (id),
    version BIGINT NOT NULL,
    status TEXT NOT NULL,
    request BYTEA NOT NULL,
    progress BYTEA,
    report BYTEA,
    error TEXT,
    attempt BIGINT NOT NULL,
    lease_until BIGINT,
    created_at BIGINT NOT NULL,
    finished_at BIGINT
);
CREATE INDEX assessments_by_skill ON assessments (skill_id, id);
CREATE INDEX assessments_due ON assessments (lease_until) WHERE lease_until IS NOT NULL;

CREATE TABLE assessment_steps (
    assessment_id TEXT NOT NULL REFERENCES assessments (id) ON DELETE CASCADE,
    step TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (assessment_id, step)
);

-- The operator's trust root.
CREATE TABLE signers (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    public_key TEXT NOT NULL,
    max_level TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

-- The highest version that each key has signed of each name. It outlives skills, so deleting one allows no replay.
CREATE TABLE signed_releases (
    public_key TEXT NOT NULL,
    name TEXT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (public_key, name)
);

-- Content that has passed the exercise.
CREATE TABLE verifications (
    skill_id TEXT NOT NULL REFERENCES skills (id),
    content_digest TEXT NOT NULL,
    PRIMARY KEY (skill_id, content_digest)
);

-- One row at most.
CREATE TABLE gate_rules (
    id BIGINT PRIMARY KEY,
    content BYTEA NOT NULL
);

CREATE TABLE secrets (
    skill_id TEXT NOT NULL REFERENCES skills (id),
    name TEXT NOT NULL,
    id TEXT NOT NULL,
    content BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (skill_id, name)
);

-- Each irreversible call that a run asked for. The audit chain has its history.
CREATE TABLE effects (
    id TEXT PRIMARY KEY,
    task_id TEXT NOT NULL,
    skill_id TEXT NOT NULL REFERENCES skills (id),
    vendor_id TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    action TEXT NOT NULL,
    capability TEXT NOT NULL,
    target TEXT NOT NULL,
    level TEXT NOT NULL,
    status TEXT NOT NULL,
    decided_by TEXT,
    -- What came of it, in a sentence.
    detail TEXT,
    -- 1 once its task has waited for an approver.
    was_asked BIGINT NOT NULL DEFAULT 0,
    request BYTEA NOT NULL,
    -- Kept until its task ends.
    reply BYTEA,
    created_at BIGINT NOT NULL,
    deadline BIGINT NOT NULL,
    expires_at BIGINT
);
CREATE INDEX effects_by_task ON effects (task_id, id);
CREATE INDEX effects_by_skill ON effects (skill_id, id);
CREATE INDEX effects_asked ON effects (status, id) WHERE was_asked = 1;
CREATE INDEX effects_expiring ON effects (expires_at) WHERE expires_at IS NOT NULL;

-- `logged` holds the digest of each file as the log has it. The id is the grant's, or for an owner the skill's.
CREATE TABLE state_folders (
    id TEXT PRIMARY KEY,
    skill_id TEXT NOT NULL REFERENCES skills (id),
    logged BYTEA NOT NULL,
    -- The task that has it to itself.
    holder TEXT
);
CREATE INDEX state_folders_by_skill ON state_folders (skill_id);
CREATE INDEX state_folders_held ON state_folders (holder) WHERE holder IS NOT NULL;

-- `name` is a keyed digest of the path.
CREATE TABLE state_files (
    folder_id TEXT NOT NULL REFERENCES state_folders (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (folder_id, name)
);
