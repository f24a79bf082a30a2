import { type DescMessage, fromBinary, type MessageShape } from "@bufbuild/protobuf";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useCallback, useState } from "react";
import { DatasetSchemaSchema, MembersSchema, OutlineSchema } from "@archive/renditions_pb";
import { Section } from "../ui/page";
import { Loaded } from "../ui/status";
import { Download } from "./download";
import { Checked, RangePreview } from "./range";
import { bytesQuery } from "./read";
import type { StoredFile } from "./stored";
import { DatasetView, MembersView, OutlineView } from "./structured";

/** The largest picture or structured rendition that a preview reads whole. */
const maxWholeBytes = 16 << 20;

/** Only types that are made of pixels. An SVG can hold a script, so it is shown as its text. */
const pictureType = /^image\/(png|jpeg|gif|webp|avif|bmp)(?=$|\s*;)/i;

function Picture({ bytes, type, file }: { bytes: Uint8Array<ArrayBuffer>; type: string; file: StoredFile }) {
  const [broken, setBroken] = useState(false);
  const show = useCallback(
    (image: HTMLImageElement) => {
      const url = URL.createObjectURL(new Blob([bytes], { type }));
      image.setAttribute("src", url);
      return () => URL.revokeObjectURL(url);
    },
    [bytes, type],
  );
  if (broken) return <RangePreview file={file} />;
  return (
    <>
      <img className="picture" ref={show} alt={file.name} onError={() => setBroken(true)} />
      <p>
        <Checked how="whole" />
      </p>
    </>
  );
}

function PicturePreview({ file, type }: { file: StoredFile; type: string }) {
  return <Loaded query={useQuery(bytesQuery(file))}>{({ bytes }) => <Picture bytes={bytes} type={type} file={file} />}</Loaded>;
}

function Decoded<T extends DescMessage>({
  file,
  as,
  children,
}: {
  file: StoredFile;
  as: T;
  children: (message: MessageShape<T>) => ReactNode;
}) {
  const select = useCallback(({ bytes }: { bytes: Uint8Array }) => fromBinary(as, bytes), [as]);
  return <Loaded query={useQuery({ ...bytesQuery(file), select })}>{children}</Loaded>;
}

interface Props {
  file: StoredFile;
  /** The text that an outline points into. */
  text?: StoredFile;
}

function Body({ file, text }: Props) {
  if (file.size > maxWholeBytes) return <RangePreview file={file} />;
  switch (file.schemaSubject) {
    case OutlineSchema.typeName:
      return (
        <Decoded file={file} as={OutlineSchema}>
          {(outline) => <OutlineView outline={outline} text={text} />}
        </Decoded>
      );
    case MembersSchema.typeName:
      return (
        <Decoded file={file} as={MembersSchema}>
          {({ members }) => <MembersView members={members} />}
        </Decoded>
      );
    case DatasetSchemaSchema.typeName:
      return (
        <Decoded file={file} as={DatasetSchemaSchema}>
          {(schema) => <DatasetView schema={schema} />}
        </Decoded>
      );
  }
  const type = pictureType.exec(file.mediaType)?.[0];
  return type ? <PicturePreview file={file} type={type} /> : <RangePreview file={file} />;
}

export function Preview(props: Props) {
  return (
    <Section title={`Preview of ${props.file.name}`} actions={<Download file={props.file} />}>
      <Body {...props} />
    </Section>
  );
}
