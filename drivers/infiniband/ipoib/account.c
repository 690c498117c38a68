// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of accounts. A local user is charged for the destinations that it sends to, and a
 * remote port for the connections that it opens to us, so that neither can use up an interface. The
 * callers enforce the limits.
 *
 * An account exists only while it has references. Gets and puts need priv->lock.
 */
#include "account.h"
#include "priv.h"

static const struct rhashtable_params ipoib_account_params = {
	.head_offset = offsetof(struct ipoib_account, hash),
	.key_offset = offsetof(struct ipoib_account, key),
	.key_len = sizeof(struct ipoib_account_key),
	.automatic_shrinking = true,
};

int ipoib_accounts_init(struct ipoib_priv *priv)
{
	return rhashtable_init(&priv->accounts, &ipoib_account_params);
}

static struct ipoib_account *ipoib_account_get(struct ipoib_priv *priv,
					       const struct ipoib_account_key *key)
{
	struct ipoib_account *account;

	lockdep_assert_held(&priv->lock);
	account = rhashtable_lookup_fast(&priv->accounts, key, ipoib_account_params);
	if (account) {
		account->refcount++;
		return account;
	}
	account = kzalloc(sizeof(*account), GFP_ATOMIC | __GFP_NOWARN);
	if (!account)
		return NULL;
	account->key = *key;
	account->refcount = 1;
	INIT_LIST_HEAD(&account->throttled_joins);
	if (!rhashtable_insert_fast(&priv->accounts, &account->hash, ipoib_account_params))
		return account;
	kfree(account);
	return NULL;
}

/* Return a new reference to a local user's account, or NULL if there is no memory. */
struct ipoib_account *ipoib_account_get_user(struct ipoib_priv *priv, kuid_t uid)
{
	struct ipoib_account_key key = { .uid = uid };

	return ipoib_account_get(priv, &key);
}

/*
 * Return a new reference to the account of the port with @addr's GID, or NULL if there is no
 * memory.
 */
struct ipoib_account *ipoib_account_get_port(struct ipoib_priv *priv, const struct ipoib_addr *addr)
{
	struct ipoib_account_key key = { .is_remote_port = true };

	memcpy(key.gid, addr->gid, sizeof(key.gid));
	return ipoib_account_get(priv, &key);
}

void ipoib_account_put(struct ipoib_priv *priv, struct ipoib_account *account)
{
	lockdep_assert_held(&priv->lock);
	if (--account->refcount)
		return;
	rhashtable_remove_fast(&priv->accounts, &account->hash, ipoib_account_params);
	kfree_rcu(account, rcu);
}
