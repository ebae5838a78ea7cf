-- +goose NO TRANSACTION
-- +goose Up
ALTER TABLE accounts RENAME COLUMN name TO title;
VACUUM;

-- +goose Down
ALTER TABLE accounts RENAME COLUMN title TO name;
