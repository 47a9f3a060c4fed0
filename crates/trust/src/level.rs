//! The level that a version has earned. It is worked out at each use, so a change of the trust root applies at once.

use skillkeep_package::{Level, Package};
use skillkeep_store::{Signed, SkillVersion, Store, StoreError};

use crate::signature::verify;

fn level_named(name: &str) -> Level {
    Level::ALL.into_iter().find(|level| level.as_str() == name).unwrap_or_default()
}

/// `allowed` is the highest that its signer may claim. We check no proofs, so no claim counts for more than `declared`.
fn earned(claim: Level, allowed: Level, has_passed: bool) -> Level {
    match claim {
        Level::Unverified => Level::Unverified,
        _ => allowed.min(if has_passed { Level::Tested } else { Level::Declared }),
    }
}

pub async fn earned_level(store: &Store, version: &SkillVersion) -> Result<Level, StoreError> {
    let (Some(name), Some(key), Some(claim)) = (&version.signer, &version.signer_key, &version.claim) else {
        return Ok(Level::Unverified);
    };
    let Some(signer) = store.signer(name).await?.filter(|signer| signer.public_key == *key) else {
        return Ok(Level::Unverified);
    };
    Ok(earned(level_named(claim), level_named(&signer.max_level), store.is_verified(version).await?))
}

/// Checks an upload's signature. The inner error refuses it, and otherwise there may be warnings.
pub async fn admit(
    store: &Store,
    package: &Package,
    warnings: &mut Vec<String>,
) -> Result<Result<Option<Signed>, String>, StoreError> {
    let (claim, signed) = match verify(package) {
        Ok(signed) => (package.trust.verification, signed),
        refused => return Ok(refused),
    };
    if claim == Level::Formal {
        warnings.push("A claim of `formal` counts as one of `declared`, as the gateway checks no proofs.".to_owned());
    }
    let Some(signed) = signed else {
        warnings.extend(
            (claim > Level::Unverified)
                .then(|| "It is not signed, so it is `unverified`, whatever it claims.".to_owned()),
        );
        return Ok(Ok(None));
    };
    let Signed { signer: name, number, .. } = &signed;
    if let Some(latest) = store.latest_release(&signed).await?.filter(|latest| latest >= number) {
        return Ok(Err(format!(
            "Version {latest} was uploaded with this key already, so {number} would be a replay. Raise `version` \
             under [trust], and sign it again."
        )));
    }
    match store.signer(name).await? {
        Some(signer) if signer.public_key != signed.public_key => {
            return Ok(Err(format!("It is signed with another key than the one that the operator has for {name:?}.")));
        }
        Some(signer) if level_named(&signer.max_level) < claim.min(Level::Tested) => {
            warnings.push(format!("The operator lets {name:?} claim no more than `{}`.", signer.max_level));
        }
        Some(_) if claim == Level::Tested => {
            warnings.push("It is `declared` until it passes `skillkeep skill verify`.".to_owned())
        }
        Some(_) => {}
        None => warnings.push(format!("It is `unverified` until the operator trusts the signer {name:?}.")),
    }
    Ok(Ok(Some(signed)))
}

#[cfg(test)]
mod tests {
    use super::Level::*;
    use super::*;

    #[test]
    fn no_claim_earns_more_than_the_signer_may_give_or_the_exercise_has_shown() {
        for (claim, allowed, expected) in [
            (Unverified, Tested, [Unverified, Unverified]),
            (Declared, Unverified, [Unverified, Unverified]),
            (Tested, Declared, [Declared, Declared]),
            (Declared, Tested, [Declared, Tested]),
            (Tested, Tested, [Declared, Tested]),
            (Formal, Formal, [Declared, Tested]),
        ] {
            assert_eq!([false, true].map(|has_passed| earned(claim, allowed, has_passed)), expected);
        }
    }
}
