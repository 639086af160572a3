//! Who may do what. `docs/security.md` is the manual.
//!
//! Each connection comes with a [`Visitor`], which knows its listener, address and certificate. With whatever
//! [`Credentials`] its protocol carries, that gives a [`Caller`]: always one, since a stranger is a caller with no
//! rights. Whoever serves the connection asks the caller before each action, and ends it when the caller is revoked:
//!
//! ```text
//! let caller = visitor.caller();                    // or visitor.sign_in(credentials).await
//! caller.require(Right::Write, "plant")?;           // a Refusal says why, and whether it is a 401 or a 403
//! tables.retain(|table| caller.knows(&table.name));
//! caller.revoked().await;
//! ```
//!
//! Ask before looking a table up, so that a refusal does not tell whether it exists.

mod caller;
mod gate;
mod origin;
mod secret;
mod topics;
mod user;
mod users;

pub use caller::{Caller, Refusal};
pub use gate::{Credentials, Gate, Grant, Visitor};
pub use secret::{PASSWORD_ROUNDS, Secret, new_token};
pub use topics::Topics;
pub use user::{Change, Listed, Listing, Right, Rights, User};
pub use users::{Users, UsersError};
