-- +goose Up
-- +goose StatementBegin
ALTER TABLE charges ADD COLUMN amount DECIMAL(12,2);
UPDATE charges SET amount = cents * 0.01;
ALTER TABLE charges DROP COLUMN cents;
-- +goose StatementEnd
CREATE MATERIALIZED VIEW totals AS SELECT account, sum(amount) AS total FROM charges GROUP BY account;

-- +goose Down
DROP MATERIALIZED VIEW totals;
ALTER TABLE charges ADD COLUMN cents INTEGER CHECK (cents > 0);
UPDATE charges SET cents = amount * 100;
ALTER TABLE charges DROP COLUMN amount;
