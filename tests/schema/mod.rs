//! The files in `schema/` are made from the types. `UPDATE_SCHEMA=1 cargo test schema` writes them anew.

mod asyncapi;
mod openapi;

use std::path::Path;

use reconvene::plan::{Config, Plan};
use reconvene::run::view::RunView;
use reconvene::run::{Event, Review, Signal, Steer};
use reconvene::wire::{JobMessage, Rejection, Reply};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

pub use self::openapi::openapi;

/// The schemas that one document refers to. What is sent may leave out fields that are always there in what is read.
struct Components {
    sent: SchemaGenerator,
    read: SchemaGenerator,
}

impl Components {
    fn new(mut settings: SchemaSettings) -> Self {
        settings.definitions_path = "/components/schemas".into();
        Self { sent: settings.clone().into_generator(), read: settings.for_serialize().into_generator() }
    }

    fn sent<T: JsonSchema>(&mut self) -> Value {
        self.sent.subschema_for::<T>().into()
    }

    fn read<T: JsonSchema>(&mut self) -> Value {
        self.read.subschema_for::<T>().into()
    }

    /// `T`, with a key that only some ways of sending it need.
    fn sent_with<T: JsonSchema>(&mut self, key: &str) -> Value {
        json!({ "allOf": [self.sent::<T>(), { "required": [key], "properties": { key: { "type": "string" } } }] })
    }

    fn schemas(mut self) -> Value {
        let mut all = self.sent.take_definitions(true);
        for (name, schema) in self.read.take_definitions(true) {
            assert_eq!(*all.entry(&name).or_insert(schema.clone()), schema, "{name} has two shapes");
        }
        all.into()
    }
}

fn dialect() -> SchemaSettings {
    SchemaSettings::draft2020_12().with_transform(RecursiveTransform(bound_integers))
}

/// A `format` is only a comment to most validators.
fn bound_integers(schema: &mut Schema) {
    let (lowest, highest) = match schema.get("format").and_then(Value::as_str) {
        Some("uint32") => (0, u64::from(u32::MAX)),
        Some("uint64" | "uint") => (0, u64::MAX),
        Some("int64") => (i64::MIN, i64::MAX as u64),
        _ => return,
    };
    for (key, bound) in [("minimum", json!(lowest)), ("maximum", json!(highest))] {
        schema.ensure_object().entry(key).or_insert(bound);
    }
}

fn sent<T: JsonSchema>() -> Value {
    dialect().into_generator().into_root_schema_for::<T>().into()
}

fn read<T: JsonSchema>() -> Value {
    dialect().for_serialize().into_generator().into_root_schema_for::<T>().into()
}

#[test]
fn the_published_schemas_match_the_types() {
    let documents = [
        ("plan.schema.json", sent::<Plan>()),
        ("config.schema.json", sent::<Config>()),
        ("signal.schema.json", sent::<Signal>()),
        ("steer.schema.json", sent::<Steer>()),
        ("review.schema.json", sent::<Review>()),
        ("reply.schema.json", read::<Reply>()),
        ("rejection.schema.json", read::<Rejection>()),
        ("job.schema.json", read::<JobMessage>()),
        ("event.schema.json", read::<Event>()),
        ("run.schema.json", read::<RunView>()),
        ("openapi.json", openapi()),
        ("asyncapi.json", asyncapi::asyncapi()),
    ];
    for (name, document) in documents {
        let (path, made) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("schema").join(name), format!("{document:#}\n"));
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(&path, &made).unwrap();
        }
        let published = std::fs::read_to_string(&path).unwrap_or_default();
        assert!(published == made, "schema/{name} differs from the types; run `UPDATE_SCHEMA=1 cargo test schema`");
    }
}
