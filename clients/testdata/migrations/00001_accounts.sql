-- +goose Up
CREATE TABLE accounts (id BIGSERIAL PRIMARY KEY, name TEXT NOT NULL UNIQUE, created TIMESTAMPTZ NOT NULL DEFAULT now());
CREATE TABLE charges (account BIGINT NOT NULL, cents INTEGER CHECK (cents > 0));
CREATE INDEX charges_account ON charges (account);
INSERT INTO accounts (name) VALUES ('north; south');
INSERT INTO charges VALUES (1, 150), (1, 275);

-- +goose Down
DROP INDEX charges_account;
DROP TABLE charges;
DROP TABLE accounts;
