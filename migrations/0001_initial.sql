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
    maker_id TEXT REFERENCES tenants (id),
    created_at BIGINT NOT NULL,
    audit_length BIGINT NOT NULL DEFAULT 0,
    audit_head TEXT NOT NULL DEFAULT ''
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

CREATE TABLE skills (
    id TEXT PRIMARY KEY,
    vendor_id TEXT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    default_version BIGINT NOT NULL,
    latest_version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (vendor_id, name)
);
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
    created_at BIGINT NOT NULL,
    revoked_at BIGINT,
    held_at BIGINT,
    -- Findings up to this id came before the last release, and count towards no later hold.
    forgiven_until TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (skill_id, tenant_id)
);
CREATE INDEX grants_by_tenant ON grants (tenant_id, skill_id);

-- A file's content is the blob with the same id.
CREATE TABLE files (
    id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    name BYTEA NOT NULL,
    bytes BIGINT NOT NULL,
    purpose TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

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
    event_count BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    finished_at BIGINT
);
CREATE INDEX tasks_by_tenant ON tasks (tenant_id, id);
CREATE INDEX tasks_unfinished ON tasks (lease_until, id) WHERE lease_until IS NOT NULL;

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
    PRIMARY KEY (tenant_id, key_digest)
);

-- One row for each task. `tasks` and `decisions` count against the budget, whether billed or not.
CREATE TABLE ledger (
    task_id TEXT PRIMARY KEY,
    skill_id TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    tasks BIGINT NOT NULL,
    decisions BIGINT NOT NULL,
    billed_tasks BIGINT NOT NULL DEFAULT 0,
    billed_decisions BIGINT NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    twin_input_tokens BIGINT NOT NULL DEFAULT 0,
    twin_output_tokens BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX ledger_by_grant ON ledger (skill_id, tenant_id, created_at, tasks, decisions);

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
    detail BYTEA NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX findings_by_skill ON findings (skill_id, id);
CREATE INDEX findings_by_grant ON findings (skill_id, tenant_id, kind, created_at);

CREATE TABLE audit_records (
    tenant_id TEXT NOT NULL REFERENCES tenants (id),
    number BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (tenant_id, number)
);
