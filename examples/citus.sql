-- Distributes a store's tables by tenant on Citus. Run it on the coordinator, in the store's schema, once memvouch has
-- created the store and while nothing writes to it. docs/deploy.md says what has and has not been tried.

SELECT create_reference_table('mv_store');

SELECT create_distributed_table('mv_heads', 'tenant', colocate_with => 'none');
SELECT create_distributed_table('mv_bodies', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_dead_letters', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_deletions', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_episodes', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_erased_names', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_extractions', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_frame_blocks', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_frame_shelves', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_keys', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_machines', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_names', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_nodes', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_outbox', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_outcome_ids', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_segments', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_sinks', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_tokens', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_tombstones', 'tenant', colocate_with => 'mv_heads');
SELECT create_distributed_table('mv_vectors', 'tenant', colocate_with => 'mv_heads');

-- Citus leaves the rows that a table had on the coordinator, out of sight, where no erasure would ever reach them.
SELECT truncate_local_data_after_distributing_table(tablename::text::regclass)
FROM pg_tables WHERE schemaname = current_schema() AND tablename ~ '^mv_[a-z_]+$';
