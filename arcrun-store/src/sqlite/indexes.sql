-- Lists by status, without reading the executions that have another.
CREATE INDEX executions_by_status ON executions (namespace, status);

-- Lets a worker step from one workflow to the next, however long the queue of each is.
CREATE INDEX executions_by_turn ON executions (namespace, workflow, needs, wake_at)
    WHERE needs IS NOT NULL AND wake_at IS NOT NULL;
