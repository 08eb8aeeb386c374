-- Of a local repository: the git directory that it shares with its linked worktrees.
ALTER TABLE runs ADD COLUMN git_dir text;

CREATE OR REPLACE VIEW waiting_deliveries AS
    SELECT id AS run_id FROM runs this WHERE landing_since IS NOT NULL AND EXISTS (
        SELECT FROM runs other
        WHERE other.target = this.target AND (other.repo = this.repo OR other.git_dir = this.git_dir)
            AND other.landing_since IS NOT NULL AND (other.landing_since, other.id) < (this.landing_since, this.id));
