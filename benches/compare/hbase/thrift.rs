//! A light client for HBase's Thrift 1 API, in the buffered binary protocol. The tests use it too.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Bool(bool),
    I32(i32),
    I64(i64),
    Bytes(&'a [u8]),
    /// It must not be empty.
    List(&'a [Value<'a>]),
    /// The fields, each with its number.
    Struct(&'a [(u8, Value<'a>)]),
    /// A list of BatchMutation, each of which puts a value in a column of a row.
    Puts(&'a [[&'a [u8]; 3]]),
}

/// A result comes as its strings and numbers, in order.
pub enum Leaf<'a> {
    Bytes(&'a [u8]),
    Number(i64),
}

impl Value<'_> {
    fn code(self) -> u8 {
        match self {
            Value::Bool(_) => 2,
            Value::I32(_) => 8,
            Value::I64(_) => 10,
            Value::Bytes(_) => 11,
            Value::Struct(_) => 12,
            Value::List(_) | Value::Puts(_) => 15,
        }
    }

    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Value::Bool(flag) => out.push(flag.into()),
            Value::I32(number) => out.extend(number.to_be_bytes()),
            Value::I64(number) => out.extend(number.to_be_bytes()),
            Value::Bytes(bytes) => {
                Value::I32(bytes.len() as i32).write(out);
                out.extend_from_slice(bytes);
            }
            Value::List(items) => {
                out.push(items[0].code());
                Value::I32(items.len() as i32).write(out);
                items.iter().for_each(|item| item.write(out));
            }
            Value::Struct(fields) => {
                for &(number, value) in fields {
                    out.extend([value.code(), 0, number]);
                    value.write(out);
                }
                out.push(0);
            }
            Value::Puts(puts) => {
                out.push(Value::Struct(&[]).code());
                Value::I32(puts.len() as i32).write(out);
                for [row, column, value] in puts.iter().map(|put| put.map(Value::Bytes)) {
                    let mutation = [(1, Value::Bool(false)), (2, column), (3, value), (4, Value::Bool(true))];
                    Value::Struct(&[(1, row), (2, Value::List(&[Value::Struct(&mutation)]))]).write(out);
                }
            }
        }
    }
}

/// The bytes of a call, whose arguments are numbered from 1.
pub fn encode_call(method: &str, arguments: &[Value], out: &mut Vec<u8>) {
    out.extend([0x80, 1, 0, 1]);
    Value::Bytes(method.as_bytes()).write(out);
    Value::I32(0).write(out);
    Value::Struct(&(1..).zip(arguments.iter().copied()).collect::<Vec<_>>()).write(out);
}

pub struct Client {
    pub stream: BufReader<TcpStream>,
    buffer: Vec<u8>,
}

impl Client {
    pub fn connect(address: impl ToSocketAddrs) -> io::Result<Client> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true).and(stream.set_read_timeout(Some(PATIENCE)))?;
        Ok(Client { stream: BufReader::with_capacity(256 << 10, stream), buffer: Vec::new() })
    }

    /// An exception is an error of the kind `Other`, with its message.
    pub fn call(&mut self, method: &str, arguments: &[Value], visit: impl FnMut(Leaf)) -> io::Result<()> {
        self.buffer.clear();
        encode_call(method, arguments, &mut self.buffer);
        self.stream.get_mut().write_all(&self.buffer)?;
        self.read_reply(visit)
    }

    /// The last number in the result.
    pub fn number(&mut self, method: &str, arguments: &[Value]) -> io::Result<i64> {
        let mut last = 0;
        self.call(method, arguments, |leaf| last = if let Leaf::Number(number) = leaf { number } else { last })?;
        Ok(last)
    }

    pub fn read_reply(&mut self, mut visit: impl FnMut(Leaf)) -> io::Result<()> {
        // The version, the method and the sequence number.
        [8, 11, 8].into_iter().try_for_each(|code| self.read_value(code, &mut |_| {}))?;
        let mut thrown = Vec::new();
        while let [code @ 1..=u8::MAX] = self.array()? {
            match self.array()? {
                [0, 0] => self.read_value(code, &mut visit)?,
                _ => self.read_value(code, &mut |leaf| thrown.extend(leaf.bytes().unwrap_or_default()))?,
            }
        }
        if thrown.is_empty() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&thrown))) }
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.stream.read_exact(&mut bytes).map(|()| bytes)
    }

    fn size(&mut self) -> io::Result<usize> {
        self.array().map(|bytes| u32::from_be_bytes(bytes) as usize)
    }

    fn read_value(&mut self, code: u8, visit: &mut impl FnMut(Leaf)) -> io::Result<()> {
        match code {
            2 | 3 => visit(Leaf::Number(u8::from_be_bytes(self.array()?).into())),
            8 => visit(Leaf::Number(i32::from_be_bytes(self.array()?).into())),
            10 => visit(Leaf::Number(i64::from_be_bytes(self.array()?))),
            11 => {
                let len = self.size()?;
                self.buffer.resize(len.max(self.buffer.len()), 0);
                self.stream.read_exact(&mut self.buffer[..len])?;
                visit(Leaf::Bytes(&self.buffer[..len]));
            }
            12 => {
                while let [code @ 1..=u8::MAX] = self.array()? {
                    self.array::<2>()?;
                    self.read_value(code, visit)?;
                }
            }
            13 => {
                let (codes, count) = (self.array::<2>()?, self.size()?);
                (0..count * 2).try_for_each(|index| self.read_value(codes[index % 2], visit))?;
            }
            15 => {
                let ([code], count) = (self.array()?, self.size()?);
                (0..count).try_for_each(|_| self.read_value(code, visit))?;
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
        Ok(())
    }
}

impl<'a> Leaf<'a> {
    pub fn bytes(self) -> Option<&'a [u8]> {
        if let Leaf::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}
