use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::operation::Operation;

/// All that a customer may know of a skill.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Card {
    pub name: String,
    pub description: String,
    pub operations: Vec<OperationCard>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OperationCard {
    pub name: String,
    pub description: String,
    pub input: Value,
    pub output: Value,
}

impl From<&Operation> for OperationCard {
    fn from(operation: &Operation) -> Self {
        Self {
            name: operation.name.clone(),
            description: operation.description.clone(),
            input: operation.input.document.clone(),
            output: operation.output.document.clone(),
        }
    }
}
